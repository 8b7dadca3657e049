"""Apply rewrites to a frozen TensorFlow graph. `fix.py` holds these functions too."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from oracle.core.rewrite import unless_declined
from oracle.rewrites.applied import Expected, Log, apply_rounds
from oracle.rewrites.matching import operands_of

# Each has a rewrite, the ops that it is for, and its pattern if it spans several.
Changes = Sequence[tuple[Callable[..., Any], Sequence[str], str]]
# A rewrite can read the value of a constant of at most so many elements.
SMALL = 4096


def operations_of(definition: Any) -> list[Any]:
    """With the shapes that TensorFlow can infer."""
    with tf.Graph().as_default() as graph:
        tf.graph_util.import_graph_def(definition, name="")
    return graph.get_operations()


def can_be_rewritten(op: Any) -> bool:
    # An input that is returned as it is has no other op that a rewrite could change.
    is_a_result = op.type == "Identity" and not op.outputs[0].consumers()
    return is_a_result or op.type not in ("Const", "Placeholder", "Identity")


def stand_in(tensor: Any) -> Any:
    """For a tensor of the model, in the graph that a rewrite builds."""
    count = tensor.shape.num_elements()
    is_small = count is not None and count <= SMALL and tensor.dtype != tf.variant
    value = tf.get_static_value(tensor) if is_small else None
    if value is None:
        return tf.compat.v1.placeholder(tensor.dtype, tensor.shape)
    return tf.constant(value, tensor.dtype)


def replacement_nodes(op: Any, rewrite: Callable[..., Any], reads: str, scope: str) -> Any:
    """Nodes that give the op's outputs under its name, with the others named within `scope`."""
    operands = operands_of(reads, op.inputs, lambda tensor: (tensor.op.type, tensor.op.inputs))
    with tf.Graph().as_default() as graph, graph.name_scope(scope):
        feeds = [*map(stand_in, operands)]
        result = rewrite(op, *feeds)
        if result is NotImplemented:
            return result
        last = (tf.identity_n(result)[0] if len(op.outputs) > 1 else tf.identity(result)).op
    pairs = zip(feeds, operands, strict=True)
    sources = {feed.op.name: own.name for feed, own in pairs if feed.op.type == "Placeholder"}
    nodes = [each for each in graph.as_graph_def().node if each.name not in sources]
    for node in nodes:
        node.input[:] = [sources.get(name, name) for name in node.input]
        node.name = op.name if node.name == last.name else node.name
    return nodes


def rewrite_graph(
    definition: Any,
    changes: Changes,
    note: Callable[[int, Any], None] = lambda change, op: None,
    log: Log | None = None,
    waiting: set[str] | None = None,
) -> Any:
    """Returns a new `GraphDef`. Only the ops that `waiting` names are changed, if it is given."""
    replaced: dict[str, list[Any]] = {}
    log = {} if log is None else log
    names = {each.name for each in definition.node}
    waiting = names if waiting is None else waiting
    # By name, since two traces of one model may list their ops in different orders.
    for op in sorted(operations_of(definition), key=lambda each: each.name):
        if op.name not in waiting or not can_be_rewritten(op):
            continue
        kind, scope = f"tf.{op.type}", scope_for(op.name, names)
        log.setdefault(kind, {}).setdefault(op.name, False)
        for place, (rewrite, calls, reads) in enumerate(changes):
            is_meant = kind in calls
            if is_meant and (
                nodes := unless_declined(replacement_nodes, op, rewrite, reads, scope)
            ):
                replaced[op.name], log[kind][op.name] = nodes, True
                note(place, op)
                break
    if not replaced:
        return definition
    nodes = [new for old in definition.node for new in replaced.get(old.name, [old])]
    # What only a replaced op had read would now look like an output.
    results = {each.name for each in definition.node} - names_read(definition.node)
    results |= {each.name for each in nodes if each.op == "Placeholder"}
    while unused := {each.name for each in nodes} - results - names_read(nodes):
        nodes = [each for each in nodes if each.name not in unused]
    result = tf.compat.v1.GraphDef(
        node=nodes, versions=definition.versions, library=definition.library
    )
    # More shapes may be known now, so the changes may apply to more ops.
    return rewrite_graph(result, changes, note, log, waiting - replaced.keys())


def scope_for(name: str, taken: set[str]) -> str:
    """Under the op's own name, so that the new nodes sort alike whatever the trace's prefix is."""
    scope = f"{name}/rewritten"
    while any(each.startswith(f"{scope}/") for each in taken):
        scope += "_again"
    return scope


def names_read(nodes: Any) -> set[str]:
    return {name.lstrip("^").partition(":")[0] for node in nodes for name in node.input}


def rewrite_function(function: Any, rounds: Sequence[Changes], expected: Sequence[Expected]) -> Any:
    """A `tf.function` with an `input_signature`, frozen and rewritten."""
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    traced = function.get_concrete_function()
    frozen = convert_variables_to_constants_v2(traced, lower_control_flow=False)
    definition = apply_rounds(frozen.graph.as_graph_def(), rewrite_graph, rounds, expected)

    def model(*feeds: Any) -> Any:
        given = dict(zip([x.name for x in frozen.inputs], tf.nest.flatten(feeds), strict=True))
        wanted = [each.name for each in frozen.outputs]
        results = tf.graph_util.import_graph_def(definition, given, wanted, name="fixed")
        return tf.nest.pack_sequence_as(traced.structured_outputs, results)

    return tf.function(model, function.input_signature, autograph=False)


def as_function(model: Any) -> Any:
    """A Keras model as a function with a signature. A function stays as it is."""
    if not hasattr(model, "layers"):
        return model
    specs = [tf.TensorSpec(each.shape, each.dtype, each.name) for each in model.inputs]

    def call(*feeds: Any) -> Any:
        # A Sequential that was loaded from a file has no `input`.
        layout = getattr(model, "input", specs[0] if len(specs) == 1 else specs)
        return model(tf.nest.pack_sequence_as(layout, feeds), training=False)

    return tf.function(call, specs, autograph=False)


def load_model(path: str) -> Any:
    """A Keras file, or the serving signature of a SavedModel."""
    if not tf.io.gfile.isdir(path):
        return tf.keras.models.load_model(path, compile=False)
    loaded = tf.saved_model.load(path)
    specs = dict(sorted(loaded.signatures["serving_default"].structured_input_signature[1].items()))

    def call(*feeds: Any) -> Any:
        return loaded.signatures["serving_default"](**dict(zip(specs, feeds, strict=True)))

    return tf.function(call, [*specs.values()], autograph=False)


def save_function(function: Any, path: str) -> None:
    """As a SavedModel."""
    tf.saved_model.save(tf.Module(), path, function.get_concrete_function())
