"""Values that only some inputs may hold. Each function is, or returns, a `Tensor.fill`."""

from collections.abc import Callable
from typing import Any

from oracle import Params, Tensor

from .strategies import Fields, shape

Fill = Callable[[Any], Any]
# How much of an input is -inf: nothing, some elements of each row, or some whole rows too.
MASKED = (None, "elements", "rows")


def masked(p: Params, dim: int = -1) -> Fill:
    """As `p.masked` says, where a row lies along `dim`."""

    def fill(draw: Any) -> Any:
        if p.masked and draw.values.size:
            rows = draw.values.swapaxes(dim, -1)
            rows[..., 1:][draw.rng.random(rows[..., 1:].shape) < 0.5] = -float("inf")
            if p.masked == "rows":
                rows[(0,) * (rows.ndim - 1)] = -float("inf")
        return draw.values

    return fill


def with_mask(fields: Fields) -> Fields:
    """For an op along `dim`, whose input is masked."""

    def inputs(p: Params) -> dict[str, Tensor]:
        return {"x": Tensor(shape(p), fill=masked(p, p.dim if isinstance(p.dim, int) else -1))}

    return fields | {"inputs": inputs}


def within_one(draw: Any) -> Any:
    """From -1 to 1. A value beyond is replaced by its reciprocal, so that few are alike."""
    values = draw.values.astype("float64")
    beyond = abs(values) > 1
    values[beyond] = 1 / values[beyond]
    return values


def in_float16_at_most(p: Params, limit: float) -> Fill | None:
    """Scales down values that would overflow a step of the op, and so leave no right answer."""

    def scaled(draw: Any) -> Any:
        return draw.values * (limit / max(limit, abs(draw.values).max(initial=0)))

    return scaled if p.precision == "float16" else None


def from_one(draw: Any) -> Any:
    return abs(draw.values).clip(1)


def non_finite(draw: Any) -> Any:
    """About half of the floats are NaN or infinite."""
    if draw.values.dtype.kind == "f":
        chosen = draw.rng.random(draw.values.shape) < 0.5
        special = [float("nan"), float("inf"), -float("inf")]
        draw.values[chosen] = draw.rng.choice(special, chosen.sum())
    return draw.values


def unique_indices(size: int, negative: bool = False) -> Fill:
    """No place twice, since which of two writes to it wins is unspecified."""

    def fill(draw: Any) -> Any:
        places = draw.rng.permutation(size)[: draw.values.size]
        return places - size * negative

    return fill
