"""The table from MIL op type to NumPy kernel."""

import inspect
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, TypeVar

import numpy as np

Array = np.ndarray
Ints = Sequence[int]
Kernel = Callable[..., Any]
KernelT = TypeVar("KernelT", bound=Kernel)

# Each entry takes the MIL operation and its evaluated inputs.
KERNELS: dict[str, Callable[[Any, dict[str, Any]], Any]] = {}


def register_kernel(op_type: str, kernel: Kernel) -> None:
    """Run MIL ops of this type with `kernel`, in place of any earlier one.

    It gets the op's inputs as keyword arguments: strings, float64, int64 or bool arrays, and
    tuples of those. It returns an array, or a tuple with one per output; these are checked against
    the declared types and rounded to them. It may raise `Unverified` or `Invalid`.
    """
    KERNELS[op_type] = lambda op, inputs: kernel(**inputs)


def kernel(op_type: str | None = None) -> Callable[[KernelT], KernelT]:
    """Register a built-in kernel, by default under the function's name.

    Parameters annotated `int`, `float`, `bool` or `Ints` arrive as plain Python values, and one
    named `op` receives the MIL operation.
    """

    def register(function: KernelT) -> KernelT:
        parameters = inspect.signature(function).parameters

        @wraps(function)
        def call(op: Any, inputs: dict[str, Any]) -> Any:
            arguments = {
                name: _as_annotated(value, parameters[name].annotation)
                for name, value in inputs.items()
            }
            return function(op=op, **arguments) if "op" in parameters else function(**arguments)

        KERNELS[op_type or function.__name__] = call
        return function

    return register


def _as_annotated(value: Any, annotation: Any) -> Any:
    if annotation in (int, float, bool, int | None, float | None, bool | None):
        return value.item()
    if annotation in (Ints, Ints | None):
        return np.ravel(value).tolist()
    return value
