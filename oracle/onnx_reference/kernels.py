"""Kernels for the valid models that ONNX's evaluator refuses."""

from typing import Any

import numpy as np
from onnx.reference.op_run import OpRun

# The attention ops are among the subclasses once their module is imported.
from oracle.onnx_reference import attention, contrib  # noqa: F401


class ConvTranspose(OpRun):
    """By the op's definition. The evaluator's own ignores `output_shape`."""

    def _run(self, x: np.ndarray, w: np.ndarray, bias: Any = None, **given: Any) -> tuple[Any]:
        sizes, kernel, groups = np.array(x.shape[2:]), np.array(w.shape[2:]), given["group"] or 1
        strides, dilations = (
            np.array(given[n] or [1] * len(sizes)) for n in ("strides", "dilations")
        )
        full = strides * (sizes - 1) + (kernel - 1) * dilations + 1
        full = full + np.array(given["output_padding"] or [0] * len(sizes))
        start, end = np.reshape(given["pads"] or [0] * 2 * len(sizes), (2, -1))
        if given["output_shape"] or given["auto_pad"] in ("SAME_UPPER", "SAME_LOWER"):
            wanted = np.array(given["output_shape"] or sizes * strides)[-len(sizes) :]
            total = np.maximum(full - wanted, 0)
            start = total // 2 if given["auto_pad"] == "SAME_UPPER" else total - total // 2
            end = full - start - wanted
        inputs = x.reshape(len(x), groups, -1, int(sizes.prod()))
        weights = w.reshape(groups, -1, *w.shape[1:])
        y = np.zeros((len(x), groups * w.shape[1], *(full + np.maximum(-end, 0))), x.dtype)
        for tap in np.ndindex(*kernel):
            product = weights[(..., *tap)].swapaxes(1, 2) @ inputs
            first = np.array(tap) * dilations
            window: Any = (..., *map(slice, first, first + strides * (sizes - 1) + 1, strides))
            y[window] += product.reshape(*y.shape[:2], *sizes)
        window = (..., *map(slice, start, full - end))
        y = y[window]
        return (y if bias is None else y + bias.reshape(-1, *[1] * len(sizes)),)


KERNELS = [
    ConvTranspose,
    contrib.SimplifiedLayerNormalization,
    contrib.SkipSimplifiedLayerNormalization,
    *contrib.MicrosoftOp.__subclasses__(),
]
