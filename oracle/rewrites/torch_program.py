"""Apply rewrites to an exported program. `fix.py` holds these functions too."""

import itertools
from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch

from oracle.core.rewrite import unless_declined
from oracle.rewrites.applied import Log
from oracle.rewrites.matching import operands_of
from oracle.rewrites.torch_reexport import decomposed_by, export_again

# Given a node, a function to call in its place and that one's arguments; or else NotImplemented.
OnNode = Callable[[Any], Any]
# It may also return this, to have torch decompose the op.
DECOMPOSE = "decompose"


def graphs_of(module: Any) -> list[Any]:
    return [each for each in module.modules() if isinstance(each, torch.fx.GraphModule)]


def is_assertion(node: Any) -> bool:
    return str(node.target).startswith(("aten._assert", "aten.sym_constrain_range"))


def copy_results_of_bodies(module: Any) -> None:
    """torch refuses a branch or a loop that returns its input, a view of it, or one value twice."""
    for node in module.graph.nodes:
        if str(node.target) not in ("cond", "scan", "map_impl", "while_loop"):
            continue
        for name in (each.target for each in node.all_input_nodes if each.op == "get_attr"):
            if isinstance(body := getattr(module, name), torch.fx.GraphModule):
                copy_results_of_bodies(body)
                copy_shared_results(body)


def copy_shared_results(body: Any) -> None:
    output, results = body.graph.output_node(), []

    def memory(node: Any) -> Any:
        example = node.meta.get("val")
        return example.untyped_storage() if torch.is_tensor(example) else None

    taken = [*map(memory, body.graph.find_nodes(op="placeholder"))]
    for result in output.args[0]:
        own = memory(result) if isinstance(result, torch.fx.Node) else None
        if own is not None and any(own is each for each in taken):
            with body.graph.inserting_before(output):
                copy = body.graph.call_function(torch.ops.aten.clone.default, (result,))
            copy.meta, result = result.meta | {"val": result.meta["val"].clone()}, copy
        taken.append(own)
        results.append(result)
    output.args = (type(output.args[0])(results),)
    body.recompile()


def functional(program: Any, decomposed: Collection[Any] = ()) -> Any:
    """The program without in-place ops, assertions, unused nodes and the `decomposed` ops."""
    copy_results_of_bodies(program.graph_module)
    table = torch.export.default_decompositions() if decomposed else {}
    program = decomposed_by({op: table[op] for op in decomposed}, program)
    for part in graphs_of(program.graph_module):
        for node in [*filter(is_assertion, part.graph.nodes)]:
            part.graph.erase_node(node)
        part.graph.eliminate_dead_code()
        part.recompile()
    return program


def examples_of(arguments: Any) -> Any:
    """In place of each node, a tensor or a size that has its type and no data."""
    return torch.fx.node.map_arg(arguments, lambda node: node.meta.get("val"))


def call_of(node: Any) -> str:
    """The op, and the rank and dtype of each tensor that it reads."""
    tensors = filter(torch.is_tensor, examples_of(node.all_input_nodes))
    types = [f"{each.ndim}-d {str(each.dtype).removeprefix('torch.')}" for each in tensors]
    return f"{node.target}({', '.join(types)})"


def producer_of(value: Any) -> tuple[str, list[Any]]:
    """A node's op, and all the arguments of its schema, with the defaults of those it omits."""
    if not hasattr(getattr(value, "target", None), "overloadpacket"):
        return "", []
    given = value.normalized_arguments(value.graph.owning_module, normalize_to_only_use_kwargs=True)
    return str(value.target).split(".")[1], [*given.kwargs.values()]


def on_arguments(rewrite: Callable[..., Any], reads: str = "") -> OnNode:
    """For a rewrite that takes the op and its arguments, or the operands that `reads` names."""

    def on_node(node: Any) -> Any:
        op, given = node.target, (node.args, node.kwargs)
        if reads:
            given = tuple(operands_of(reads, producer_of(node)[1], producer_of)), {}
        args, keywords = examples_of(given)
        known = [each.meta.get("val") for each in node.graph.nodes if each.op == "placeholder"]
        with next(filter(torch.is_tensor, known)).fake_mode:
            if rewrite(op, *args, **keywords) is NotImplemented:
                return NotImplemented
        return lambda args, keywords: rewrite(op, *args, **keywords), given

    return on_node


def rewrite_program(
    program: Any,
    changes: Sequence[tuple[OnNode, Sequence[str]]],
    note: Callable[[int, Any], None] = lambda change, node: None,
    log: Log | None = None,
) -> Any:
    """Each change is a rewrite, and the calls that it is for. The program must be functional."""
    module, decomposed = program.module(check_guards=False), set()
    log = {} if log is None else log
    rename_constants(module)
    for part in graphs_of(module):
        # Backwards, so that a rewrite sees the nodes before its own as they were.
        for node in reversed(part.graph.nodes):
            if not node.users:
                continue
            op = str(node.target)
            log.setdefault(op, {})[node] = False
            for place, (rewrite, calls) in enumerate(changes):
                is_meant = call_of(node) in calls or op in calls
                if is_meant and (found := unless_declined(rewrite, node)):
                    note(place, node)
                    log[op][node] = True
                    if found == DECOMPOSE:
                        decomposed.add(node.target)
                    else:
                        node.target, node.args, node.kwargs = found[0], tuple(found[1]), {}
                    break
        # A rewrite may give another layout in memory, of which there is no such view.
        for node in part.graph.nodes:
            if str(node.target) in ("aten.view.default", "aten._unsafe_view.default"):
                node.target = torch.ops.aten.reshape.default
        part.graph.eliminate_dead_code()
        part.recompile()
    return functional(export_again(module, program), decomposed)


def rename_constants(module: Any) -> None:
    """An export numbers its constants from 0, and would mistake the old ones for its own."""
    names = (f"constant_{n}" for n in itertools.count() if not hasattr(module, f"constant_{n}"))
    renamed = {}
    for node in module.graph.find_nodes(op="get_attr"):
        path, _, name = node.target.rpartition(".")
        if name.startswith(("lifted_tensor_", "_tensor_constant")):
            if node.target not in renamed:
                renamed[node.target], owner = next(names), module.get_submodule(path)
                module.register_buffer(renamed[node.target], getattr(owner, name))
                delattr(owner, name)
            node.target = renamed[node.target]
