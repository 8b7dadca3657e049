"""Reductions and norms in terms of simpler reductions."""

import functools
import math
from typing import Any

import torch

from oracle.core.rewrite import require, rewrite
from oracle.rewrites.aten.common import axes_of, by_channel, cast, is_static, widened


@rewrite("aten.amax amin", cost="one op for each axis", specs="amax amin")
def extreme_by_axis(op: Any, x: Any, dim: Any = (), keepdim: bool = False) -> Any:
    """`max` or `min` along one axis at a time. It applies anywhere."""
    for axis in axes_of(x, dim):
        x = (x.max if "amax" in str(op) else x.min)(axis, keepdim).values
    return x


@rewrite("aten.argmax argmin", cost="a reshape", specs="argmax")
def flatten_first(op: Any, x: Any, dim: int | None = None, keepdim: bool = False) -> Any:
    """The op on the flattened tensor, where no axis is named."""
    if dim is not None:
        return NotImplemented
    return op(x.reshape(-1), 0).reshape([1] * x.ndim if keepdim else [])


@rewrite("aten.any all", cost="4 ops for one", specs="any all")
def any_by_counting(op: Any, x: Any, dim: Any = None, keepdim: bool = False) -> Any:
    """A count of the elements that are zero, or are not. It applies to all dtypes but uint8."""
    if x.dtype == torch.uint8 or not x.ndim or dim == []:
        return NotImplemented
    is_set, axes = (x if x.dtype == torch.bool else x != 0).float(), axes_of(x, dim)
    if "any" in str(op):
        return is_set.sum(axes, keepdim) > 0
    return (1 - is_set).sum(axes, keepdim) == 0


@rewrite("aten.cumsum softmax log_softmax", cost="none", specs="cumsum")
def positive_axis(op: Any, x: Any, dim: int, *args: Any, **keywords: Any) -> Any:
    """The axis counted from the front, where it is negative."""
    return op(x, dim + x.ndim, *args, **keywords) if dim < 0 < x.ndim else NotImplemented


@rewrite("aten.var.correction std.correction", cost="6 ops for one", specs="var std")
def variance_by_sums(
    op: Any, x: Any, dim: Any = None, correction: float | None = None, keepdim: bool = False
) -> Any:
    """The sum of squared deviations, over their count. It applies to real tensors."""
    if x.is_complex() or not x.ndim:
        return NotImplemented
    axes, lost = axes_of(x, dim), 1 if correction is None else correction
    dtype, x = x.dtype, widened(x)
    deviation, count = x - x.mean(axes, True), math.prod(x.shape[axis] for axis in axes)
    if not is_static(count):
        count = torch.ones_like(x).sum(axes, keepdim)
    divisor = torch.relu(count - lost) if torch.is_tensor(count) else max(count - lost, 0)
    variance = (deviation * deviation).sum(axes, keepdim) / divisor
    return cast(variance.sqrt() if "std" in str(op) else variance, dtype)


@rewrite("aten.log_softmax", cost="6 ops for one", specs="log_softmax")
def log_softmax_by_shifting(op: Any, x: Any, dim: int, dtype: Any = None) -> Any:
    """The input less its maximum, less the log of the sum. It applies without `dtype`."""
    if dtype or not x.ndim or str(x.shape[dim]) == "0":
        return NotImplemented
    wide = widened(x)
    shifted = wide - wide.max(dim, True).values
    return cast(shifted - shifted.exp().sum(dim, True).log(), x.dtype)


def normalised(x: Any, axes: list[int], eps: float) -> Any:
    x = widened(x)
    deviation = x - x.mean(axes, True)
    return deviation / ((deviation * deviation).mean(axes, True) + eps).sqrt()


def scaled(x: Any, weight: Any, bias: Any, shaped: Any = lambda values, x: values) -> Any:
    x = x if weight is None else x * shaped(widened(weight), x)
    return x if bias is None else x + shaped(widened(bias), x)


@rewrite("aten.layer_norm", cost="9 ops for one", specs="layer_norm")
def layer_norm_by_means(
    op: Any, x: Any, shape: Any, weight: Any = None, bias: Any = None, eps: float = 1e-5, *_: Any
) -> Any:
    """The norm's formula, written out. It applies anywhere."""
    y = normalised(x, [*range(x.ndim - len(shape), x.ndim)], eps)
    return cast(scaled(y, weight, bias), x.dtype)


@rewrite("aten.group_norm", cost="11 ops for one", specs="group_norm")
def group_norm_by_means(
    op: Any, x: Any, groups: int, weight: Any = None, bias: Any = None, eps: float = 1e-5, *_: Any
) -> Any:
    """The norm's formula on a tensor of rank 3. It applies anywhere."""
    grouped = x.reshape(x.shape[0], groups, math.prod(x.shape[1:]) // groups)
    y = normalised(grouped, [2], eps).reshape(x.shape)
    return cast(scaled(y, weight, bias, by_channel), x.dtype)


@rewrite("aten.instance_norm", cost="9 ops for one", specs="instance_norm")
def instance_norm_by_means(
    op: Any, x: Any, weight: Any, bias: Any, mean: Any, variance: Any, own: bool, *rest: Any
) -> Any:
    """The norm's formula, written out. It applies where no running statistics are updated."""
    eps = rest[1]
    if own and mean is not None:
        return NotImplemented
    if own:
        y = normalised(x, [*range(2, x.ndim)], eps)
    else:
        deviation = widened(x) - by_channel(widened(mean), x)
        y = deviation / by_channel((widened(variance) + eps).sqrt(), x)
    return cast(scaled(y, weight, bias, by_channel), x.dtype)


@rewrite(
    "aten.cumsum sum amax amin argmax argmin max.dim min.dim topk sort softmax log_softmax "
    "linalg_vector_norm gather index_select",
    cost="two reshapes",
    specs="rank_zero",
)
def scalar_as_a_vector(op: Any, x: Any, *args: Any, **keywords: Any) -> Any:
    """The op on a vector of one element, in place of a tensor of rank 0."""
    require(x.ndim == 0, "its input has an axis")
    vectors = [y.reshape(1) if torch.is_tensor(y) and y.ndim == 0 else y for y in (x, *args)]
    if torch.is_tensor(result := op(*vectors, **keywords)):
        return result[0] if result.ndim else result
    return tuple(each[0] if each.ndim else each for each in result)


@rewrite("aten.prod", cost="a slice and a product for each element of the axis", specs="prod")
def prod_by_slicing(
    op: Any, x: Any, dim: Any = None, keepdim: bool = False, dtype: Any = None
) -> Any:
    """A product of slices."""
    result = op(x, dtype=dtype) if dim is None else op(x, dim, keepdim, dtype=dtype)
    x, dim = (x.reshape(-1), 0) if dim is None or not x.ndim else (x, dim)
    require(is_static(size := x.shape[dim]) and 0 < size <= 256, "its axis is dynamic or long")
    factors = widened(cast(x, result.dtype)).split(1, dim)
    return cast(functools.reduce(torch.mul, factors), result.dtype).reshape(result.shape)
