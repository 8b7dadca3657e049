"""TensorFlow's strided SAME convolution, whose padding depends on the size of the input."""

from oracle import Params, Spec, Tensor


def padding_needed(p: Params) -> int:
    """On the axis that needs least. Below zero, the last window ends before the input does."""
    return min(p.kernel_size - 1 - (size - 1) % p.stride for size in (p.height, p.width))


# A dynamic case also runs at batch 1, and at 3 above the batch that is traced: here, 8.
STEM = {"dynamic": "batch", "batch": 5, "kernel_size": 3, "stride": 2, "channels": 3, "filters": 32}

conv2d_same = Spec(
    "conv2d_same",
    params={
        "batch": (1, 2, 3),
        "kernel_size": (1, 2, 3),
        "stride": (2, 3, 4),
        "channels": (1, 3),
        "filters": (1, 2),
        "height": range(1, 10),
        "width": range(1, 10),
    },
    inputs=lambda p: {
        "x": Tensor((p.batch, p.height, p.width, p.channels)),
        "weight": Tensor((p.kernel_size, p.kernel_size, p.channels, p.filters), weight=True),
    },
    dynamic=("height", "width"),
    traits={"padding_needed": padding_needed},
    # 300 is padded by (0, 1), and 319 by (1, 1).
    examples=[STEM | {"height": n, "width": n, "values": "integers"} for n in (300, 319)],
    tf=lambda tf, p, x, weight: tf.nn.conv2d(x, weight, p.stride, "SAME"),
    error="sum_of_products",
)
