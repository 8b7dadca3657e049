"""Elementwise ops as formulas in ops that more converters get right."""

import math
import types
from typing import Any

import torch

from oracle.core.rewrite import require, rewrite
from oracle.rewrites.aten.common import HALF_FLOATS, by_channel, cast, number_like, widened
from oracle.rewrites.formulas import (
    acosh,
    asinh,
    atan2,
    atanh,
    cosh,
    erf,
    expm1,
    log1p,
    sinh,
    softplus,
)

# selu is SCALE * elu(x, ALPHA).
ALPHA, SCALE = 1.6732632423543772, 1.0507009873554805


@rewrite("aten.add sub", cost="one multiplication", specs="add sub")
def explicit_alpha(op: Any, x: Any, other: Any, alpha: Any = 1) -> Any:
    """A multiplication in place of `alpha`, where that is not 1."""
    if alpha == 1:
        return NotImplemented
    dtype = op(x, other).dtype
    other = widened(cast(other, dtype)) if torch.is_tensor(other) else other
    return cast(op(widened(cast(x, dtype)), other * alpha), dtype)


@rewrite(
    "aten.clamp clamp_min clamp_max hardtanh relu relu6",
    cost="up to two ops for one",
    specs="clamp hardtanh relu relu6",
)
def clamp_by_comparing(op: Any, x: Any, *bounds: Any, **keywords: Any) -> Any:
    """A maximum and a minimum in place of a clamp, where the bounds are not dynamic sizes."""
    name, dtype = str(op).split(".")[1], op(x, *bounds, **keywords).dtype
    usual = {"relu": (0, None), "relu6": (0, 6), "hardtanh": (-1, 1)}.get(name, (None, None))
    given = (None, *bounds) if name == "clamp_max" else bounds
    both: list[Any] = [*given, *usual[len(given) :]]
    if keywords or any(isinstance(each, torch.SymInt | torch.SymFloat) for each in given):
        return NotImplemented
    x = x.to(dtype)
    for choose, bound in zip((torch.maximum, torch.minimum), both, strict=True):
        if bound is not None:
            x = choose(x, bound.to(dtype) if torch.is_tensor(bound) else number_like(x, bound))
    return x


def torch_ops() -> Any:
    """Under the names that `formulas.py` has for them."""
    names = ("abs", "atan", "clip", "exp", "log", "relu", "sign", "sqrt", "where")
    return types.SimpleNamespace(**{name: getattr(torch, name) for name in names})


def in_float32(formula: Any, x: Any) -> Any:
    require(x.dtype in (torch.float32, *HALF_FLOATS), f"it is not for {x.dtype}")
    return cast(formula(torch_ops(), widened(x)), x.dtype)


@rewrite("aten.log_sigmoid", cost="about 25 ops for one", specs="logsigmoid")
def stable_logsigmoid(op: Any, x: Any) -> Any:
    """`-relu(-x) - log1p(exp(-|x|))`, which does not underflow."""
    return -in_float32(softplus, -x)


@rewrite("aten.log1p", cost="about 20 ops for one", specs="log1p")
def accurate_log1p(op: Any, x: Any) -> Any:
    """A series near zero, and `log(1 + x)` elsewhere."""
    return in_float32(log1p, x)


@rewrite("aten.expm1", cost="about 20 ops for one", specs="expm1")
def accurate_expm1(op: Any, x: Any) -> Any:
    """A series near zero, and `exp(x) - 1` elsewhere."""
    return in_float32(expm1, x)


@rewrite(
    "aten.sinh cosh asinh acosh atanh erf",
    cost="from 8 to 50 ops for one",
    specs="sinh cosh asinh acosh atanh erf",
)
def function_by_formula(op: Any, x: Any) -> Any:
    """A formula in `exp`, `log` and `sqrt` that holds near zero and for large numbers."""
    known = {"sinh": sinh, "cosh": cosh, "asinh": asinh, "acosh": acosh, "atanh": atanh, "erf": erf}
    return in_float32(known[str(op).split(".")[1]], cast(x, op(x).dtype))


@rewrite("aten.isnan isinf", cost="up to two ops for one", specs="isnan isinf")
def class_by_comparing(op: Any, x: Any) -> Any:
    """A comparison with the largest float, or of a number with itself."""
    require(not x.is_complex(), "it is of complex numbers")
    if "isinf" in str(op) and x.is_floating_point():
        return x.abs() > torch.finfo(x.dtype).max
    return x != x


@rewrite("aten.softplus", cost="a comparison and a selection", specs="softplus")
def explicit_threshold(op: Any, x: Any, beta: float = 1, threshold: float = 20) -> Any:
    """A selection in place of softplus's `threshold`, where that is below its default."""
    if threshold >= 20:
        return NotImplemented
    return torch.where(widened(x) * beta > threshold, x, op(x, beta))


@rewrite("aten.gelu", cost="up to 9 ops for one", specs="gelu")
def gelu_by_formula(op: Any, x: Any, approximate: str = "none") -> Any:
    """The formula in `tanh` or in `erf`, written out. It applies anywhere."""
    dtype, x = x.dtype, widened(x)
    if approximate == "none":
        curve = torch.erf(x * math.sqrt(0.5))
    else:
        curve = torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))
    return cast(0.5 * x * (1 + curve), dtype)


@rewrite("aten.selu", cost="one multiplication", specs="selu")
def selu_by_elu(op: Any, x: Any) -> Any:
    """`elu` and a multiplication in place of `selu`. It applies anywhere."""
    return cast(torch.nn.functional.elu(widened(x), ALPHA) * SCALE, x.dtype)


@rewrite("aten.elu", cost="one multiplication")
def elu_unscaled(op: Any, x: Any, alpha: Any = 1, scale: Any = 1, input_scale: Any = 1) -> Any:
    """A multiplication in place of `scale`. torch makes such an `elu` of an in-place `selu`."""
    require(scale != 1, "it has no scale")
    return cast(op(widened(x), alpha, 1, input_scale) * scale, x.dtype)


@rewrite("aten.prelu", cost="3 ops for one", specs="prelu")
def prelu_by_selecting(op: Any, x: Any, slope: Any) -> Any:
    """A selection between `x` and `slope * x`. It applies anywhere."""
    return torch.where(x > 0, x, x * (by_channel(slope, x) if x.ndim > 1 else slope.sum()))


@rewrite("aten.reciprocal", cost="none", specs="reciprocal")
def reciprocal_by_dividing(op: Any, x: Any) -> Any:
    """A division of 1 in place of `reciprocal`. It applies anywhere."""
    x = x.to(op(x).dtype)
    return torch.div(number_like(x, 1), x)


@rewrite("aten.trunc", cost="4 ops for one", specs="trunc")
def trunc_by_selecting(op: Any, x: Any) -> Any:
    """A selection between `floor` and `ceil`. It applies to floats."""
    return torch.where(x < 0, x.ceil(), x.floor()) if x.is_floating_point() else NotImplemented


@rewrite("aten.round.decimals", cost="3 ops for one", specs="round")
def round_by_scaling(op: Any, x: Any, decimals: int) -> Any:
    """Rounding of the scaled number in place of `decimals`. It applies to floats."""
    if not x.is_floating_point():
        return NotImplemented
    dtype, x, scale = x.dtype, widened(x), 10.0 ** abs(decimals)
    rounded = (x * scale).round() / scale if decimals >= 0 else (x / scale).round() * scale
    return cast(rounded, dtype)


@rewrite("aten.atan2", cost="about 25 ops for one", specs="atan2")
def atan2_by_quadrant(op: Any, y: Any, x: Any) -> Any:
    """The angle in the first quadrant, mirrored by the signs of both. It applies anywhere."""
    dtype = op(y, x).dtype
    y, x = widened(cast(y, dtype)), widened(cast(x, dtype))
    return cast(atan2(torch_ops(), y, x, number_like(x, 1)), dtype)


@rewrite("aten.div.Tensor_mode div.Scalar_mode", cost="up to 8 ops for one", specs="div")
def divide_as_integers(op: Any, x: Any, other: Any, rounding_mode: str | None = None) -> Any:
    """`floor_divide`, which exporters keep in integers. It applies to signed integers."""
    dtype = op(x, other, rounding_mode=rounding_mode).dtype
    require(dtype in (torch.int32, torch.int64), "it is not of 32-bit or 64-bit integers")
    require(torch.is_tensor(x), "its dividend is a number")
    x = cast(x, dtype)
    other = cast(other, dtype) if torch.is_tensor(other) else other
    quotient = torch.floor_divide(x, other)
    if rounding_mode == "floor":
        return quotient
    was_rounded_away = torch.logical_and(quotient < 0, quotient * other != x)
    return quotient + was_rounded_away.to(dtype)
