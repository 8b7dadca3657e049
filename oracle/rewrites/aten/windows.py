"""Pooling and convolution with their padding, divisors and bias made explicit."""

import functools
import math
from typing import Any

import torch
from torch.nn import functional as F

from oracle.core.rewrite import require, rewrite
from oracle.rewrites.aten.common import by_channel, cast, is_static, per_axis, sliced, widened
from oracle.rewrites.aten.indexing import windows


def padded_for_windows(x: Any, result: Any, fill: float, *settings: list[int]) -> Any:
    """The input, padded or cut so that each window of `result` lies within it exactly."""
    amounts: list[int] = []
    for axis, (kernel, stride, padding, dilation) in enumerate(zip(*settings, strict=True)):
        axis -= len(settings[0])
        needed = (result.shape[axis] - 1) * stride + dilation * (kernel - 1) + 1
        missing = needed - padding - x.shape[axis]
        x = sliced(x, axis, 0, missing) if missing < 0 < needed - padding else x
        amounts = [padding, max(missing, 0), *amounts]
    return F.pad(x, amounts, value=fill) if any(amounts) else x


def max_pool_settings(op: Any, kernel: Any, stride: Any = (), *rest: Any) -> list[list[int]]:
    given = (kernel, stride or kernel, *rest[:2], *(0, 1)[len(rest) :])
    return [per_axis(each, int(str(op).split(".")[1][-2])) for each in given]


@rewrite("aten.max_pool1d max_pool2d max_pool3d", cost="a pad", specs="max_pool2d max_pool1d")
def max_pool_padded(op: Any, x: Any, *args: Any) -> Any:
    """Explicit padding in place of `ceil_mode` and `padding`. It applies to fixed sizes."""
    kernel, stride, _, dilation = settings = max_pool_settings(op, *args)
    if not (is_static(*x.shape[-len(kernel) :]) and x.is_floating_point()):
        return NotImplemented
    padded = padded_for_windows(x, op(x, *args), -math.inf, *settings)
    return op(padded, kernel, stride, [0] * len(kernel), dilation)


@rewrite(
    "aten.max_pool1d max_pool2d max_pool3d",
    cost="a slice and a maximum for each element of the kernel",
    specs="max_pool2d max_pool3d",
)
def max_pool_by_slicing(op: Any, x: Any, *args: Any) -> Any:
    """The maximum of strided slices. It applies to fixed sizes."""
    kernel, stride, _, dilation = settings = max_pool_settings(op, *args)
    if not is_static(*x.shape[-len(kernel) :]):
        return NotImplemented
    fill = -math.inf if x.is_floating_point() else torch.iinfo(x.dtype).min
    padded = padded_for_windows(x, op(x, *args), fill, *settings)
    return functools.reduce(torch.maximum, windows(padded, kernel, stride, dilation))


@rewrite(
    "aten.max_pool1d_with_indices max_pool2d_with_indices max_pool3d_with_indices "
    "adaptive_max_pool2d",
    cost="a copy of every window",
    specs="max_pool2d_with_indices adaptive_max_pool2d",
    on_node=True,
)
def max_pool_by_gathering(node: Any) -> Any:
    """A gather of each window's elements, their maximum, and the first place that has it."""
    op, x, result = node.target, node.args[0].meta["val"], node.meta["val"][0]
    count = next(n for n in (1, 2, 3) if f"{n}d" in str(op))
    require(is_static(*(sizes := x.shape[-count:])), "its sizes are dynamic")
    require(math.prod(sizes) <= 4096, "its image is large")
    # Each channel has one element set, which shows the windows that hold it.
    unit = torch.eye(math.prod(sizes)).reshape(1, -1, *sizes)
    is_held = op(unit, *node.args[1:], **node.kwargs)[0][0].flatten(1).T > 0
    held = [each.nonzero().flatten().tolist() for each in is_held]
    require(all(held), "a window has only padding")
    most = max(map(len, held))
    places = torch.tensor([each + each[-1:] * (most - len(each)) for each in held])
    flat, new_sizes = places.flatten().clone(), result.shape[-count:]

    def pooled(x: Any) -> Any:
        seen = x.flatten(-count).index_select(-1, flat).unflatten(-1, places.shape)
        values = seen.max(-1, True).values
        is_other = (seen != values).long() * math.prod(sizes)
        indices = (places + is_other).min(-1).values % math.prod(sizes)
        return tuple(each.reshape(*x.shape[:-count], *new_sizes) for each in (values, indices))

    return pooled, node.args[:1]


@rewrite(
    "aten.avg_pool1d avg_pool2d avg_pool3d",
    cost="a pad and a multiplication",
    specs="avg_pool1d avg_pool2d avg_pool3d",
    on_node=True,
)
def avg_pool_padded(node: Any) -> Any:
    """Explicit padding and a constant factor, in place of `ceil_mode` and the choice of divisor.

    It applies to fixed sizes, and to dynamic ones with `divisor_override`.
    """
    op, x, args = node.target, node.args[0].meta["val"], node.args[1:]
    kernel, stride, padding, ones = max_pool_settings(op, *args[:3])
    sizes = x.shape[-len(kernel) :]
    if not x.is_floating_point():
        return NotImplemented
    if not is_static(*sizes):
        if not any(args[5:]):
            return NotImplemented
        amounts: list[int] = []
        for extent, step, before in zip(kernel, stride, padding, strict=True):
            # `ceil_mode` adds a last window that is not full, unless it starts after the input.
            after = min(before + step - 1, extent - 1) if args[3] else before
            amounts = [before, after, *amounts]

        def divided(x: Any) -> Any:
            padded = F.pad(widened(x), amounts) if any(amounts) else widened(x)
            return cast(op(padded, kernel, stride) * (math.prod(kernel) / args[5]), x.dtype)

        return divided, node.args[:1]
    full = torch.ones(1, 1, *sizes, dtype=torch.float64)
    result = op(full, *args)

    def pooled(x: Any) -> Any:
        return op(padded_for_windows(x, result, 0, kernel, stride, padding, ones), kernel, stride)

    factor = (result / pooled(full))[0, 0].to(torch.promote_types(x.dtype, torch.float32))
    return lambda x: cast(pooled(widened(x)) * factor, x.dtype), node.args[:1]


@rewrite(
    "aten.adaptive_max_pool2d",
    cost="a slice and a maximum for each window",
    specs="adaptive_max_pool2d",
    on_node=True,
)
def adaptive_max_by_slicing(node: Any) -> Any:
    """The maximum of each window. It applies to fixed sizes, where the indices are not used."""
    sizes, counts = node.args[0].meta["val"].shape[-2:], node.meta["val"][0].shape[-2:]
    if any(user.args[1] for user in node.users) or not is_static(*counts):
        return NotImplemented
    if not all(is_static(size) or count == 1 for size, count in zip(sizes, counts, strict=True)):
        return NotImplemented

    def pooled(x: Any) -> Any:
        for axis, size, count in zip((-2, -1), sizes, counts, strict=True):
            parts = [x]
            if count > 1:
                ends = [(i * size // count, -(-(i + 1) * size // count)) for i in range(count)]
                parts = [sliced(x, axis, start, stop) for start, stop in ends]
            x = torch.cat([part.max(axis, True).values for part in parts], axis)
        return x, None

    return pooled, node.args[:1]


@rewrite("aten.conv1d conv2d conv3d", cost="a pad or a slice", specs="conv1d conv2d conv3d")
def conv_without_remainder(op: Any, x: Any, weight: Any, *args: Any) -> Any:
    """Explicit padding, less what the stride leaves after the last window.

    It applies to fixed sizes that leave such a remainder.
    """
    given = [*args, *[None, 1, 0, 1, 1][len(args) :]]
    bias, stride, padding, dilation, groups = given
    kernel = list(weight.shape[2:])
    sizes = x.shape[-len(kernel) :]
    if str(op).endswith(".padding") or not is_static(*sizes, *kernel):
        return NotImplemented
    stride, padding, dilation = (per_axis(n, len(kernel)) for n in (stride, padding, dilation))
    axes = zip(sizes, kernel, stride, padding, dilation, strict=True)
    if not any((n + 2 * p - d * (k - 1) - 1) % s for n, k, s, p, d in axes):
        return NotImplemented
    padded = padded_for_windows(x, op(x, weight, *args), 0, kernel, stride, padding, dilation)
    return op(padded, weight, bias, stride, [0] * len(kernel), dilation, groups)


@rewrite(
    "aten.conv1d.default conv2d.default conv3d.default",
    cost="a slice for each element of the kernel",
    specs="conv2d conv1d",
)
def dilated_conv_by_slicing(op: Any, x: Any, weight: Any, *args: Any) -> Any:
    """What the kernel's elements see, as the channels of a convolution of size 1."""
    given = [*args, *[None, 1, 0, 1, 1][len(args) :]]
    bias, stride, padding, dilation, groups = given
    kernel = list(weight.shape[2:])
    stride, padding, dilation = (per_axis(n, len(kernel)) for n in (stride, padding, dilation))
    require(max(dilation) > 1, "it has no dilation")
    require(
        is_static(*kernel) and x.ndim == weight.ndim, "its kernel is dynamic, or it has no batch"
    )
    x = F.pad(x, [n for n in padding[::-1] for _ in range(2)]) if any(padding) else x
    # Flat, since a stack of the windows of a volume would have 6 axes.
    taps = windows(x, kernel, stride, dilation)
    seen = torch.stack([each.flatten(2) for each in taps], 2).flatten(1, 2)
    y = F.conv1d(seen, weight.flatten(1).unsqueeze(2), bias, groups=groups)
    return y.reshape(*y.shape[:2], *taps[0].shape[2:])


@rewrite(
    "aten.conv_transpose1d conv_transpose2d conv_transpose3d",
    cost="a pad, a slice and a sum",
    specs="conv_transpose1d conv_transpose2d",
)
def transposed_conv_in_steps(op: Any, x: Any, weight: Any, *args: Any) -> Any:
    """The plain transposed convolution, then its padding and bias. It applies anywhere."""
    given = [*args, *[None, 1, 0, 0, 1, 1][len(args) :]]
    bias, stride, padding, extra, groups, dilation = given
    count = weight.ndim - 2
    stride, padding, extra, dilation = (
        per_axis(n, count) for n in (stride, padding, extra, dilation)
    )
    if x.ndim != weight.ndim:
        return NotImplemented
    y = op(widened(x), widened(weight), None, stride, [0] * count, [0] * count, groups, dilation)
    added = [n for p, e in zip(padding[::-1], extra[::-1], strict=True) for n in (0, max(e - p, 0))]
    y = F.pad(y, added) if any(added) else y
    for axis, (cut, kept) in enumerate(zip(padding, extra, strict=True), 2):
        y = sliced(y, axis, cut, min(kept - cut, 0) or None) if cut else y
    return cast(y if bias is None else y + by_channel(widened(bias), y), x.dtype)
