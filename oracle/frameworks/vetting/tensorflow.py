"""The ops of a TensorFlow graph or a SavedModel, those in its functions included."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from oracle.errors import UsageError
from oracle.frameworks.vetting import Unsafe
from oracle.frameworks.vetting.tf_messages import parse

# The ops that call Python, or reach a file or another machine. Any dataset may hold such an op.
REACHING = re.compile(
    r"PyFunc|File(?!name|spec)|Dataset|Reader|Rpc|^RemoteCall|^Debug(Identity|Nan|Numeric)"
    r"|^CreateSummary|^ImmutableConst|^LoadAndRemapMatrix|^GenerateVocabRemapping"
    r"|^FixedUnigramCandidateSampler|^RecordInput|^DistributedSave|^Abort"
)
# Every SavedModel with variables has some of these, for its own checkpoint.
CHECKPOINT = re.compile(r"(Save|Restore)(V2|Slices?)?|MergeV2Checkpoints")
# Where `tf.print` may write, as the bytes of an attribute. Any other place is a file.
STREAM = re.compile(rb"(?s)\x12.(stdout|stderr|log\((info|warning|error)\))")


def require_whole(path: str) -> None:
    if Path(path).name == "saved_model.pb":
        raise UsageError(f"{path} is a part of a SavedModel: pass its folder")


def vet_graph(path: str) -> None:
    require_whole(path)
    for node in _nodes(parse("Graph", Path(path).read_bytes())):
        if _reaches_out(node) or _is_checkpoint(node):
            raise _unsafe(node.op)


def vet_saved_model(path: str) -> None:
    for model in parse("SavedModel", Path(path, "saved_model.pb").read_bytes()).meta_graphs:
        for node in _nodes(model.graph):
            if _reaches_out(node):
                raise _unsafe(node.op)
        _vet_checkpoint_ops(model)


def _vet_checkpoint_ops(model: Any) -> None:
    """Only the saver may use them, and nothing that loading the model or calling it runs."""
    functions, nodes = _users(model.graph, _is_checkpoint)
    outputs = [x.value for each in model.signatures for x in each.value.outputs]
    listed = [name for each in model.collections for name in each.value.nodes.names]
    run = {_node_name(name) for name in [*(each.name for each in outputs), *listed]}
    # These are searched as bytes, since a name can be in many places in them.
    objects = b"".join(model.objects)
    parts = b"".join(part for each in outputs for part in [*each.sparse, *each.composite])
    for name, op in functions.items():
        if name.encode() in objects:
            raise _unsafe(op)
    for name, op in nodes.items():
        if name in run or name.encode() in parts:
            raise _unsafe(op)
    if not model.objects:
        _vet_restore_op(model)


def _vet_restore_op(model: Any) -> None:
    """A model of TensorFlow 1 is loaded by running that op, which may read only its checkpoint."""
    given = _node_name(model.saver.filename)

    def goes_elsewhere(node: Any) -> bool:
        is_own = node.op == "RestoreV2" and _node_name(node.inputs[0]) == given
        return _is_checkpoint(node) and not is_own

    _, nodes = _users(model.graph, goes_elsewhere)
    if op := nodes.get(_node_name(model.saver.restore_op)):
        raise _unsafe(op)


def _users(graph: Any, is_wanted: Callable[[Any], bool]) -> tuple[dict[str, str], dict[str, str]]:
    """The functions and the nodes that lead to a checkpoint op, each with the name of that op.

    Of the graph's own nodes, only those that are wanted count as such an op.
    """
    bodies = [(each.signature.name, each.SerializeToString()) for each in graph.library.functions]
    functions = {
        each.signature.name: node.op
        for each in graph.library.functions
        for node in each.nodes
        if _is_checkpoint(node)
    }
    _spread(functions, lambda name: [user for user, body in bodies if name.encode() in body])
    nodes: dict[str, str] = {}
    readers: dict[str, list[str]] = {}
    for node in graph.nodes:
        body = node.SerializeToString()
        for name, op in functions.items():
            if name.encode() in body:
                nodes[node.name] = op
        if is_wanted(node):
            nodes[node.name] = node.op
        for each in node.inputs:
            readers.setdefault(_node_name(each), []).append(node.name)
    _spread(nodes, lambda name: readers.get(name, []))
    return functions, nodes


def _spread(found: dict[str, str], users_of: Callable[[str], list[str]]) -> None:
    pending = [*found]
    while pending:
        name = pending.pop()
        for user in users_of(name):
            if user not in found:
                found[user] = found[name]
                pending.append(user)


def _nodes(graph: Any) -> Iterator[Any]:
    yield from graph.nodes
    for function in graph.library.functions:
        yield from function.nodes


def _reaches_out(node: Any) -> bool:
    if node.op == "PrintV2":
        streams = [x for each in node.attributes if each.key == "output_stream" for x in each.value]
        return not all(map(STREAM.fullmatch, streams))
    # A function can be called as an op, and its own nodes are vetted.
    return not node.op.startswith("__inference_") and bool(REACHING.search(node.op))


def _is_checkpoint(node: Any) -> bool:
    return bool(CHECKPOINT.fullmatch(node.op))


def _node_name(tensor: str) -> str:
    return tensor.removeprefix("^").partition(":")[0]


def _unsafe(op: str) -> Unsafe:
    return Unsafe(f"it has the op {op[:80]!r}, which can call Python or reach other files")
