"""How far a model's output may be from its float64 run. The same rule holds for every model."""

from collections.abc import Sequence

import numpy as np

from oracle.core.verdict import Expected

# Times the source's own largest error. A backend that adds thousands of terms one by one is
# several times less accurate than torch's blocked sums, and is still right.
MULTIPLE = 32
# In roundings of the output's largest element, for where the source happens to be exact.
FLOOR = 64


def expect(native: Sequence[np.ndarray], wide: Sequence[np.ndarray]) -> list[Expected]:
    """From the source's outputs in its own precision, and in float64."""
    paths = [f"[{index}]" for index in range(len(native))] if len(native) > 1 else [""]
    return [_expected(*each) for each in zip(paths, native, wide, strict=True)]


def _expected(path: str, own: np.ndarray, wide: np.ndarray) -> Expected:
    # A shape that depends on the data may differ between the two runs.
    wide = wide if wide.shape == own.shape else own
    if own.dtype.kind != "f":
        return Expected(path, own.dtype.name, own, np.zeros(own.shape), [wide.astype(own.dtype)])
    value, info = wide.astype("float64"), np.finfo(own.dtype)
    # A mask's "minus infinity" is often the lowest finite number, and says nothing of the rest.
    usual = (np.abs(value) < float(info.max) / 4) & np.isfinite(own)
    error = np.abs(own[usual] - value[usual]).max(initial=0)
    floor = FLOOR * float(info.eps) / 2 * np.abs(value[usual]).max(initial=0)
    bound = np.full(own.shape, max(MULTIPLE * error, floor) + float(info.smallest_normal))
    return Expected(path, own.dtype.name, value, bound, [own.astype("float64")])
