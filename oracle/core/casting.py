"""A precision that runtimes cannot be fed from NumPy is reached by casts inside the graph.

Scripts hold `call_in` too.
"""

from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np


def call_in(precision: str, framework: Any, op: Callable[..., Any], inputs: dict[str, Any]) -> Any:
    """`op(**inputs)`, with its float32 inputs cast to that precision and its results cast back."""

    def cast(value: Any, old: Any, new: Any) -> Any:
        if isinstance(value, dict):
            return {key: cast(each, old, new) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return tuple(cast(each, old, new) for each in value)
        if getattr(value, "dtype", None) != old:
            return value
        return value.to(new) if framework.__name__ == "torch" else framework.cast(value, new)

    narrow = getattr(framework, precision)
    return cast(op(**cast(inputs, framework.float32, narrow)), narrow, framework.float32)


def rounded_to(precision: str, array: np.ndarray) -> np.ndarray:
    """The nearest float32 values that such a cast leaves as they are. Finite ones stay finite."""
    largest = float(ml_dtypes.finfo(precision).max)
    within = np.where(np.isfinite(array), array.clip(-largest, largest), array)
    return within.astype(precision).astype(array.dtype)
