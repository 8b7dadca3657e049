"""How the window of a convolution or a pool compares with its input, in any framework."""

from typing import Any, NamedTuple

import numpy as np

from oracle.core.model import Node


class Window(NamedTuple):
    # The window's span over the input's size, on the axis where that is largest.
    shortfall: float = 0.0
    # TensorFlow and ONNX's evaluator answer an input that is too small, though no runtime must.
    fits: bool = True


def is_windowed(op: str) -> bool:
    """`op` is a plain name. TensorFlow dilates a convolution by moving space to the batch."""
    return "conv" in op or "pool" in op or op == "spacetobatchnd"


def read(node: Node, arguments: list[Any], result: np.ndarray, spatial: slice) -> Window:
    image, given = arguments[0], node.attributes
    if not np.size(image) or np.ndim(image) < 3:
        return Window()
    if not result.size:
        return Window(fits=False)
    sizes = np.array(image.shape[spatial])
    if node.op == "SpaceToBatchND":
        return Window(float(np.max(2 * arguments[1] + 1) / sizes.min()))
    kernel = given.get("kernel_shape") or given.get("kernel_size")
    if not kernel and len(arguments) > 1 and np.ndim(arguments[1]) == image.ndim:
        # Channels come last in TensorFlow's weights, and first in the others'.
        kernel = arguments[1].shape[:-2] if spatial.stop else arguments[1].shape[2:]
    dilations = given.get("dilations") or given.get("dilation") or [1]
    dilations = dilations[spatial] if np.size(dilations) == image.ndim else dilations
    if not kernel or not all(_fits_axes(each, len(sizes)) for each in (kernel, dilations)):
        return Window()
    spans = np.multiply(dilations, np.subtract(kernel, 1)) + 1
    fits = True
    if node.op in ("Conv", "MaxPool", "AveragePool") and "SAME" not in given.get("auto_pad", ""):
        padding = np.reshape(given.get("pads") or [0, 0], (2, -1)).sum(0)
        fits = bool((sizes + padding >= spans).all())
    return Window(float((spans / sizes).max()), fits)


def _fits_axes(values: Any, count: int) -> bool:
    """A size that the graph computes is text here, and says nothing."""
    return np.asarray(values).dtype.kind == "i" and np.size(values) in (1, count)
