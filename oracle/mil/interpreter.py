"""Walk a MIL program, op by op."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from oracle.mil import declared
from oracle.mil.problems import Invalid, NoResult, Unverified
from oracle.mil.readings import for_each_reading, settle
from oracle.mil.registry import KERNELS

# A wrongly converted loop may never end.
MAX_ITERATIONS = 100_000

# From each MIL variable to an array, a string, a list, a `Problem` or `Readings` of those.
Scope = dict[Any, Any]


def interpret(
    program: Any, feeds: dict[str, np.ndarray], state: dict[str, Any] | None = None
) -> list[np.ndarray | Unverified | Invalid]:
    """Run `main` and return its outputs in their declared order.

    `state` has the value of each of the program's states, and gets their new ones. One that it
    lacks starts at zero, as in `make_state()`.

    A problem is returned in place of each output that depends on it. Anything raised is a fault of
    the caller or of the interpreter, never of the program.
    """
    from coremltools.converters.mil.mil import types

    main, state = program.functions["main"], {} if state is None else state
    scope: Scope = {}
    with np.errstate(all="ignore"):
        for name, var in main.inputs.items():
            if types.is_state(var.sym_type):
                scope[var] = state.get(name, np.zeros(var.shape, declared.dtype_of(var)))
            else:
                scope[var] = _attempt(f"input {name}", declared.as_input, feeds[name], var)
        outputs = [settle(value) for value in _run_block(main, scope)]
    held = {name: var for name, var in main.inputs.items() if types.is_state(var.sym_type)}
    state.update({name: settle(scope[var]) for name, var in held.items()})
    # An output may be a view of a feed or of a weight.
    return [value.copy() if isinstance(value, np.ndarray) else value for value in outputs]


def supported_op_types() -> set[str]:
    return {*KERNELS, *_CONTROL}


def op_types(program: Any) -> set[str]:
    """The types of the ops in `main`, nested blocks included."""
    found, blocks = set(), [program.functions["main"]]
    while blocks:
        for op in blocks.pop().operations:
            found.add(op.op_type)
            blocks += op.blocks
    return found


def results_of(op: Any, scope: Scope) -> list[Any]:
    """`scope` has all that the op and its blocks read."""
    return _CONTROL.get(op.op_type, _run_op)(op, scope)


def _run_block(block: Any, scope: Scope) -> list[Any]:
    for op in block.operations:
        scope.update(zip(op.outputs, results_of(op, scope), strict=True))
    return [scope[var] for var in block.outputs]


def _run_op(op: Any, scope: Scope) -> list[Any]:
    inputs = {name: var for name, var in op.inputs.items() if var is not None}
    variables = [var for each in inputs.values() for var in (each if _is_tuple(each) else [each])]

    def run(values: list[Any]) -> list[Any]:
        problems = [value for value in values if isinstance(value, NoResult)]
        if problems:
            # An invalid program stays invalid whatever else is unknown.
            return [max(problems, key=lambda each: isinstance(each, Invalid))] * len(op.outputs)
        wide = map(declared.widen, values)
        arguments = {
            name: tuple(next(wide) for _ in each) if _is_tuple(each) else next(wide)
            for name, each in inputs.items()
        }
        return _call_kernel(op, arguments)

    return for_each_reading(run, [scope[var] for var in variables])


def _call_kernel(op: Any, arguments: dict[str, Any]) -> list[Any]:
    if op.op_type not in KERNELS:
        return [Unverified(f"no kernel for the MIL op {op.op_type}")] * len(op.outputs)
    result = _attempt(op.op_type, KERNELS[op.op_type], op, arguments)
    if isinstance(result, NoResult):
        return [result] * len(op.outputs)
    results = list(result) if isinstance(result, tuple) else [result]
    return [
        for_each_reading(partial(_conform, op, var), [value])[0]
        for var, value in zip(op.outputs, results, strict=True)
    ]


def _conform(op: Any, var: Any, values: list[Any]) -> list[Any]:
    return [_attempt(op.op_type, declared.as_output, value, var) for value in values]


def _attempt(where: str, function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except NoResult as problem:
        return type(problem)(f"{where}: {problem.reason}")


def _is_tuple(value: Any) -> bool:
    return isinstance(value, list | tuple)


def _run_const(op: Any, scope: Scope) -> list[Any]:
    var = op.outputs[0]
    if var.val is None:
        return [Unverified("a constant holds symbolic sizes")]
    if isinstance(var.val, str):
        return [str(var.val)]
    value = np.asarray(var.val)
    return [
        value.astype(declared.dtype_of(var), copy=False) if value.dtype.kind in "fiub" else value
    ]


def _run_cond(op: Any, scope: Scope) -> list[Any]:
    predicate = settle(scope[op.pred])
    if isinstance(predicate, NoResult):
        return [predicate] * len(op.outputs)
    return _run_block(op.blocks[0 if predicate.item() else 1], scope)


def _run_while_loop(op: Any, scope: Scope) -> list[Any]:
    condition, body = op.blocks
    state = [scope[var] for var in op.loop_vars]
    for _ in range(MAX_ITERATIONS):
        scope.update(zip(condition.inputs, state, strict=True))
        proceed = settle(_run_block(condition, scope)[0])
        if isinstance(proceed, NoResult):
            return [proceed] * len(op.outputs)
        if not proceed.item():
            return state
        scope.update(zip(body.inputs, state, strict=True))
        state = _run_block(body, scope)
    return [Unverified(f"while_loop: no end after {MAX_ITERATIONS} iterations")] * len(op.outputs)


def _read_state(op: Any, scope: Scope) -> list[Any]:
    return [scope[op.input]]


def _update_state(op: Any, scope: Scope) -> list[Any]:
    scope[op.state] = scope[op.value]
    return [scope[op.value]]


_CONTROL = {
    "const": _run_const,
    "cond": _run_cond,
    "while_loop": _run_while_loop,
    "read_state": _read_state,
    "coreml_update_state": _update_state,
}
