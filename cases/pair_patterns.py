"""Pairs of ops that optimisers merge or cancel, and near misses of them."""

from typing import Any

from oracle import Params, Spec, Tensor

from .near_misses import cast, is_tf, outputs, pattern, permute


def pad_pool(f: Any, p: Params, x: Any) -> Any:
    value = 2.0 if p.change == "constant" else 0.0
    spatial = (0, 1) if p.change == "uneven" else (2, 2) if p.change == "whole window" else (1, 1)
    channels = (1, 0) if p.change == "channels" else (0, 0)
    own = int(p.change == "padded pool")
    if is_tf(f):
        amounts = ((0, 0), spatial, spatial, channels)
        padded = f.pad(f.transpose(x, (0, 2, 3, 1)), amounts, constant_values=value)
        y = getattr(f.nn, p.pool)(padded, 2, 1, "SAME" if own else "VALID")
    else:
        padded = f.nn.functional.pad(x, (*spatial, *spatial, *channels), value=value)
        y = getattr(f.nn.functional, p.pool)(padded, 2, 1, own)
    return outputs(p, y, padded)


def cast_pair(f: Any, p: Params, x: Any) -> Any:
    """Through a type that holds every value, the pair does nothing. Through any other, it does."""
    lossy = {"narrower": "float16" if p.dtype == "float" else "int8", "bool": "bool"}
    lossy["other kind"] = "int32" if p.dtype == "float" else "float16"
    wider = "float64" if p.dtype == "float" else "int64"
    through = cast(f, x, getattr(f, lossy.get(p.change, wider)))
    return outputs(p, -cast(f, through, x.dtype), through)


def castable(p: Params) -> dict[str, Tensor]:
    """A float beyond an integer's range has no defined conversion."""
    return {
        "x": Tensor((p.batch, p.width), p.dtype, fill=lambda draw: draw.values.clip(-60000, 60000))
    }


def transpose_pair(f: Any, p: Params, x: Any, other: Any = None) -> Any:
    y = moved = permute(f, x, (0, 2, 3, 1))
    if p.change in ("add a vector", "add a matrix"):
        y = y + other
    elif p.change == "softmax":
        y = (f.nn.softmax if is_tf(f) else f.softmax)(y, -1)
    elif p.change == "sum":
        y = (f.reduce_sum if is_tf(f) else f.sum)(y, 1, keepdims=True)
    elif p.change == "concat":
        y = f.concat([y, -y], -1)
    elif p.change == "slice":
        y = y[:, 1:]
    else:
        y = -y
    back = (0, 2, 3, 1) if p.change == "not the inverse" else (0, 3, 1, 2)
    return outputs(p, permute(f, y, back), moved)


def transposed(p: Params) -> dict[str, Tensor | None]:
    # Equal sizes let a wrong axis pass every check of shapes.
    others = {"add a vector": (p.width,), "add a matrix": (p.width, p.width)}
    return {
        "x": Tensor((p.batch, p.width, p.width, p.width)),
        "other": Tensor(others[p.change], weight=True) if p.change in others else None,
    }


def transpose_error(p: Params) -> str:
    inexact = {"softmax": "stable", "sum": "sum_of_products"}
    return inexact.get(p.change, "formula" if p.change in ADDING else "exact")


ADDING = ("add a vector", "add a matrix")

pad_pool_pattern = Spec(
    "pad_pool_pattern",
    **pattern(
        pad_pool,
        ("constant", "uneven", "whole window", "channels", "padded pool"),
        pool=("avg_pool2d", "max_pool2d"),
        width=range(2, 5),
    ),
    inputs=lambda p: {"x": Tensor((p.batch, 2, 3, p.width))},
    error="average",
)

cast_pair_pattern = Spec(
    "cast_pair_pattern",
    **pattern(
        cast_pair, ("narrower", "other kind", "bool"), dtype=("float", "int32"), width=range(3, 9)
    ),
    inputs=castable,
    error="exact",
)

transpose_pair_pattern = Spec(
    "transpose_pair_pattern",
    **pattern(
        transpose_pair,
        ("not the inverse", *ADDING, "softmax", "sum", "concat", "slice"),
        width=range(2, 4),
    ),
    inputs=transposed,
    error=transpose_error,
)
