"""Bulk input values, in a few named styles."""

import math
from dataclasses import dataclass

import numpy as np

from oracle.core.precision import precision_of
from oracle.errors import OracleError, unknown

STYLES = ("ramp", "integers", "normal", "tiny", "large", "ties", "limits", "nan")
TIES = (0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 1.5, -1.5, 2.5, -2.5, 3.0, -3.0, 6.0)


@dataclass(frozen=True)
class Draw:
    """What a `Tensor.fill` function receives."""

    # Already of the right shape and dtype.
    values: np.ndarray
    style: str
    rng: np.random.Generator


def draw(
    style: str, shape: tuple[int, ...], dtype: np.dtype, rng: np.random.Generator, place: int
) -> Draw:
    """Values for the input at `place`. A smaller shape gets a prefix, which helps shrinking."""
    if style not in STYLES:
        raise OracleError(unknown("style of values", style, STYLES))
    count = math.prod(shape)
    if dtype.kind == "b":
        flat = (np.arange(count) >> place) % 2 == 0 if style == "ramp" else rng.random(count) < 0.5
    elif style == "ramp":
        flat = ramp(count, 2 * place + 1)
    elif dtype.kind == "f":
        flat = _floats(style, count, np.finfo(dtype), rng)
    else:
        flat = _integers(style, count, np.iinfo(dtype), rng)
    return Draw(flat.astype(dtype).reshape(shape), style, rng)


def ramp(count: int, start: int) -> np.ndarray:
    """1, 2, 3, ... The prime period keeps rows of any width apart, and sums within float16."""
    return (np.arange(count) + start - 1) % 61 + 1


def _floats(style: str, count: int, info: np.finfo, rng: np.random.Generator) -> np.ndarray:
    if style == "integers":
        return rng.integers(-4, 5, count)
    if style == "normal":
        return rng.standard_normal(count) * 2
    if style == "ties":
        return rng.choice(TIES, count)
    if style in ("tiny", "large"):
        low, high = getattr(precision_of(info.dtype.name), style)
        signed = rng.uniform(-1, 1, count)
        return np.sign(signed) * 10 ** (low + (high - low) * np.abs(signed))
    edges = [np.inf, float(info.max), float(info.smallest_normal), 2.0 ** (info.nmant + 1), 0, 1]
    if style == "nan":
        edges = [np.nan, 0, 1, 2]
    return rng.choice([*edges, *(-edge for edge in edges)], count)


def _integers(style: str, count: int, info: np.iinfo, rng: np.random.Generator) -> np.ndarray:
    if style == "limits":
        # 2^11 + 1, 2^24 + 1 and 2^53 + 1 are the first integers that each float cannot hold.
        odd = [sign * (2**bits + 1) for bits in (11, 24, 53) for sign in (1, -1)]
        edges = [n for n in (info.min, info.max, 0, 1, -1, *odd) if info.min <= n <= info.max]
        return rng.choice(np.array(edges, info.dtype), count)
    reach = {"tiny": 1, "ties": 2, "integers": 4, "large": 1000}.get(style, 9)
    if style == "large" and info.bits <= 16:
        # So that a sum overflows.
        reach = 2**info.bits
    return rng.integers(max(-reach, info.min), min(reach, info.max) + 1, count)
