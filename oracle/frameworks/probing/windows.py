"""How the window of a convolution or a pool compares with its input, in any framework."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oracle.core.model import Node
from oracle.judge.op_table import CONVOLUTIONS, MAX_POOLS, MEAN_POOLS

# TensorFlow dilates a convolution by moving space to the batch.
OPS = CONVOLUTIONS | MAX_POOLS | MEAN_POOLS | {"spacetobatchnd"}


class WindowFit(NamedTuple):
    # The window's span over the input's size, on the axis where that is largest.
    shortfall: float = 0.0
    # TensorFlow and ONNX's evaluator answer an input that is too small, though no runtime must.
    fits: bool = True
    # For each axis: what the stride leaves over of the input, up to 3, and the stride.
    phases: Sequence[tuple[int, int]] = ()


def read(node: Node, arguments: list[Any], result: np.ndarray, spatial: slice) -> WindowFit:
    image, given = arguments[0], node.attributes
    if not np.size(image) or np.ndim(image) < 3:
        return WindowFit()
    if not result.size:
        return WindowFit(fits=False)
    sizes = np.array(image.shape[spatial])
    if node.op == "SpaceToBatchND":
        return WindowFit(float(np.max(2 * arguments[1] + 1) / sizes.min()))
    kernel = given.get("kernel_shape") or given.get("kernel_size")
    if not kernel and len(arguments) > 1 and np.ndim(arguments[1]) == image.ndim:
        # Channels come last in TensorFlow's weights, and first in the others'.
        kernel = arguments[1].shape[:-2] if spatial.stop else arguments[1].shape[2:]
    dilations = given.get("dilations") or given.get("dilation") or [1]
    strides = given.get("strides") or given.get("stride") or given.get("kernel_size") or [1]
    # TensorFlow lists the batch and the channels too.
    kernel, dilations, strides = (
        each[spatial] if np.size(each) == image.ndim else each
        for each in (kernel or given.get("ksize") or [], dilations, strides)
    )
    if not all(_fits_axes(each, len(sizes)) for each in (kernel, dilations, strides)):
        return WindowFit()
    spans = np.multiply(dilations, np.subtract(kernel, 1)) + 1
    fits = True
    if node.op in ("Conv", "MaxPool", "AveragePool") and "SAME" not in given.get("auto_pad", ""):
        padding = np.reshape(given.get("pads") or [0, 0], (2, -1)).sum(0)
        fits = bool((sizes + padding >= spans).all())
    steps = np.broadcast_to(strides, sizes.shape).tolist()
    phases = [(min(int(n) % step, 3), step) for n, step in zip(sizes, steps, strict=True)]
    return WindowFit(float((spans / sizes).max()), fits, phases)


def _fits_axes(values: Any, count: int) -> bool:
    """A size that the graph computes is text here, and says nothing."""
    return np.asarray(values).dtype.kind == "i" and np.size(values) in (1, count)
