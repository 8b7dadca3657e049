"""Export a rewritten module as its program was exported. `fix.py` holds these functions too."""

from collections.abc import Sequence
from typing import Any

import sympy
import torch


def export_again(module: Any, program: Any) -> Any:
    """With the inputs of `program`, their layouts and dynamic sizes, and its buffers' values."""
    placeholders = module.graph.find_nodes(op="placeholder")
    inputs = [node.meta["val"] for node in placeholders]
    given = [None] * len(inputs)
    if program.example_inputs:
        args, keywords = program.example_inputs
        given = program.call_spec.in_spec.flatten_up_to((tuple(args), keywords or {}))
    shapes = torch.export.ShapesCollection()
    for place, declared in enumerate(inputs):
        if torch.is_tensor(declared):
            inputs[place] = example_for(declared, given[place])
            shapes[inputs[place]] = {
                axis: dynamic_size(program.range_constraints.get(size.node.expr))
                for axis, size in enumerate(declared.shape)
                if not isinstance(size, int)
            }
    keep_relations(module, placeholders)
    for name in program.graph_signature.buffers_to_mutate.values():
        # With a buffer in common, a call of either program would change the other's state.
        path, _, attribute = name.rpartition(".")
        owner = module.get_submodule(path)
        setattr(owner, attribute, getattr(owner, attribute).clone())
    args, keywords = program.call_spec.in_spec.unflatten(inputs)
    result = torch.export.export(module, args, keywords, dynamic_shapes=shapes)
    result.example_inputs = program.example_inputs or result.example_inputs
    return result


def example_for(declared: Any, given: Any) -> Any:
    """A tensor to trace with, whose axes lie in memory in the order that the program has."""
    sizes = [traced_size(size) for size in declared.shape]
    if given is not None and list(given.shape) == sizes:
        return given.clone()
    strides = [traced_size(stride) for stride in declared.stride()]
    order = sorted(range(declared.ndim), key=lambda axis: -strides[axis])
    return torch.empty_permuted(sizes, order, dtype=declared.dtype).fill_(1)


def traced_size(size: Any) -> int:
    """The size in the example, with each symbol at 2 or more: an export fixes a size of 0 or 1."""
    if isinstance(size, int):
        return size
    known = size.node.shape_env.backed_var_to_val
    if not size.node.expr.free_symbols <= known.keys():
        return max(size.node.hint, 2)
    return int(size.node.expr.subs({x: max(known[x], 2) for x in size.node.expr.free_symbols}))


def dynamic_size(bounds: Any) -> Any:
    if not bounds:
        return torch.export.Dim.DYNAMIC
    ends = [int(end) if str(end).isdigit() else None for end in (bounds.lower, bounds.upper)]
    return torch.export.Dim.DYNAMIC(*ends)


def keep_relations(module: Any, placeholders: Sequence[Any]) -> None:
    """Assert which sizes are equal, or are a multiple or a sum of others, so the export knows."""
    tensors = [node for node in placeholders if torch.is_tensor(node.meta["val"])]
    formulas = {
        (place, axis): size.node.expr
        for place, node in enumerate(tensors)
        for axis, size in enumerate(node.meta["val"].shape)
        if not isinstance(size, int)
    }
    # A symbol -> the first input and axis that has it as its size.
    roots = {formula: at for at, formula in reversed(formulas.items()) if formula.is_Symbol}
    relations = {
        at: sympy.lambdify(list(roots), formula, modules=[])
        for at, formula in formulas.items()
        if at not in roots.values()
        and formula.free_symbols <= roots.keys()
        and formula.is_polynomial()
    }

    def assert_relations(*inputs: Any) -> None:
        sizes = [inputs[place].shape[axis] for place, axis in roots.values()]
        for (place, axis), size_from in relations.items():
            torch._check(inputs[place].shape[axis] == size_from(*sizes))

    if relations:
        with module.graph.inserting_after(placeholders[-1]):
            module.graph.call_function(assert_relations, tuple(tensors))
        module.recompile()


def repair_loaded_sizes(program: Any) -> None:
    """`torch.export.load` files a size such as `a + b` as a symbol, on which torch then fails."""
    for size in dynamic_sizes(program):
        for table in (size.node.shape_env.backed_var_to_val, size.node.shape_env.var_to_range):
            for formula in [each for each in table if not each.is_Symbol]:
                del table[formula]


def decomposed_by(table: Any, program: Any) -> Any:
    """`run_decompositions`, which would otherwise fix a dynamic size that was traced at 0 or 1."""
    from torch.fx.experimental import _config

    repair_loaded_sizes(program)
    is_small = any(size.node.hint in (0, 1) for size in dynamic_sizes(program))
    with _config.patch(backed_size_oblivious=is_small):
        return program.run_decompositions(table)


def dynamic_sizes(program: Any) -> list[Any]:
    inputs = [node.meta.get("val") for node in program.graph.find_nodes(op="placeholder")]
    sizes = [size for each in filter(torch.is_tensor, inputs) for size in each.shape]
    return [size for size in sizes if not isinstance(size, int)]


def python_kernel(op: Any) -> Any:
    """The function that `torch.library.custom_op` was given. None for any other op."""
    from torch._library.custom_ops import OPDEFS

    definition = OPDEFS.get(op.name()) if hasattr(op, "overloadpacket") else None
    return definition._init_fn if definition else None
