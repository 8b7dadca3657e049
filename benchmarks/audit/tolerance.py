"""How far a file's output may be from its source's. One rule serves every model and runtime."""

import math

import numpy as np

# A runtime sums in another order, so its error is another draw of the source's own.
TIMES_OWN_ERROR = 32
# The source may be exact by luck, where a runtime's exp or tanh is an approximation.
SHARE_OF_LARGEST = 2**-15


def share_of_tolerance(got: np.ndarray, single: np.ndarray, double: np.ndarray) -> float:
    """Above 1 is wrong. `single` and `double` are the source's output in float32 and float64."""
    if single.dtype.kind != "f":
        return 0.0 if np.all((got == single) | (got == double)) else math.inf
    finite = np.isfinite(single) & np.isfinite(double)
    if not np.array_equal(got[~finite], single[~finite], equal_nan=True):
        return math.inf
    got, single, double = (each[finite].astype(np.float64) for each in (got, single, double))
    if not np.isfinite(got).all():
        return math.inf
    error = _largest(got - double)
    tolerance = TIMES_OWN_ERROR * _largest(single - double) + SHARE_OF_LARGEST * _largest(double)
    if tolerance == 0:
        return 0.0 if error == 0 else math.inf
    return error / tolerance


def _largest(values: np.ndarray) -> float:
    return float(np.abs(values).max(initial=0))
