"""Hold computed values to the shapes and dtypes that a MIL program declares."""

from typing import Any

import numpy as np

from oracle.mil.problems import Unverified, require

_KINDS = {"f": "float", "i": "integer", "u": "integer", "b": "bool"}


def dtype_of(var: Any) -> np.dtype:
    from coremltools.converters.mil.mil import types

    return np.dtype(types.nptype_from_builtin(var.dtype))


def is_since_ios17(op: Any) -> bool:
    """Whether `op` follows its iOS17 definition or a later one."""
    from coremltools import target

    return bool(op.opset_version is not None and op.opset_version >= target.iOS17)


def widen(value: Any) -> Any:
    """Kernels compute in 64 bits, so that an op rounds only once."""
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "fiu":
        return value
    return value.astype(np.float64 if value.dtype.kind == "f" else np.int64, copy=False)


def narrow(value: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if dtype.kind in "iu" and value.size:
        whole = np.trunc(value) if value.dtype.kind == "f" else value
        limits = np.iinfo(dtype)
        if not limits.min <= whole.min().item() <= whole.max().item() <= limits.max:
            raise Unverified(f"MIL does not define a value that {dtype} cannot hold")
    return value.astype(dtype, copy=False)


def as_input(feed: np.ndarray, var: Any) -> np.ndarray:
    """Like `predict`, accept any dtype but only the declared shape."""
    # Core ML has no scalar inputs: it declares them with shape (1,).
    feed = np.atleast_1d(feed) if var.shape == (1,) else np.asarray(feed)
    _check_shape(feed, var)
    return narrow(feed, dtype_of(var))


def as_output(value: Any, var: Any) -> Any:
    from coremltools.converters.mil.mil import types

    if types.is_list(var.sym_type):
        return value
    value, dtype = np.asarray(value), dtype_of(var)
    _check_shape(value, var)
    kind = _KINDS[value.dtype.kind]
    require(kind == _KINDS[dtype.kind], f"{kind} values, but the program declares {dtype}")
    return narrow(value, dtype)


def _check_shape(value: np.ndarray, var: Any) -> None:
    from coremltools.converters.mil.mil.types.symbolic import any_variadic, is_symbolic

    if any_variadic(var.shape):
        return
    sizes = [None if is_symbolic(size) else int(size) for size in var.shape]
    fits = len(sizes) == value.ndim and all(
        size in (None, actual) for size, actual in zip(sizes, value.shape, strict=True)
    )
    if not fits:
        shown = str(tuple(sizes)).replace("None", "?")
        require(fits, f"shape {value.shape}, but the program declares {shown}")
