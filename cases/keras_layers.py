"""Common Keras layers, called as a model calls them. `recurrent` has LSTM and GRU."""

from typing import Any

from oracle import Params, Spec, Tensor

from .fills import in_float16_at_most
from .normalization import standardised
from .strategies import magnitudes

# Kept, since a function that is traced again may not create variables again.
LAYERS: dict[str, Any] = {}


def by_name(weights: dict[str, Any]) -> list[Any]:
    """A call gets its constants after its other inputs, whatever their declared order."""
    return [weights[name] for name in sorted(weights)]


def call(tf: Any, name: str, options: dict[str, Any], inputs: list[Any], weights: Any = ()) -> Any:
    """The layer's result, with `weights` in place of its variables."""
    shapes = [(None, *each.shape[1:]) for each in inputs]
    key = repr((name, options, shapes, inputs[0].dtype))
    if key not in LAYERS:
        with tf.init_scope():
            LAYERS[key] = getattr(tf.keras.layers, name)(**options, dtype=inputs[0].dtype.name)
            LAYERS[key].build(*shapes)
    count = len(LAYERS[key].trainable_variables)
    return LAYERS[key].stateless_call([*weights][:count], [*weights][count:], *inputs)[0]


def weights(*shapes: tuple[int, ...]) -> dict[str, Tensor]:
    return {f"w{place}": Tensor(each, weight=True) for place, each in enumerate(shapes)}


def convolved(p: Params) -> dict[str, Tensor]:
    size = (p.kernel_size,) * (1 if p.layer == "Conv1D" else 2)
    kernels = {
        "Conv2DTranspose": [(*size, 4, 2)],
        "DepthwiseConv2D": [(*size, 2, 2)],
        "SeparableConv2D": [(*size, 2, 1), (1, 1, 2, 4)],
    }
    x = Tensor((p.batch, *(5, p.width)[-len(size) :], 2))
    return {"x": x, **weights(*kernels.get(p.layer, [(*size, 2, 4)]), (4,))}


def conv_options(p: Params) -> dict[str, Any]:
    outputs = {"depth_multiplier": 2} if p.layer == "DepthwiseConv2D" else {"filters": 4}
    names = ("kernel_size", "strides", "dilation_rate", "padding")
    return outputs | {name: getattr(p, name) for name in names}


def dilations(p: Params) -> tuple[int, ...]:
    # Keras takes no dilation beside a stride, and TensorFlow has no dilated transpose on the CPU.
    return (1,) if p.strides > 1 or p.layer == "Conv2DTranspose" else (1, 2)


def normalised(p: Params) -> dict[str, Tensor]:
    inputs = {"x": Tensor((p.batch, *(2, p.width)[4 - p.rank :], 4)), **weights((4,), (4,))}
    if p.layer == "BatchNormalization":
        inputs |= {"w2": inputs["w0"], "w3": Tensor((4,), weight=True, fill=magnitudes)}
    return inputs


def norm_options(p: Params) -> dict[str, Any]:
    return {"epsilon": p.eps} | ({"groups": 2} if p.layer == "GroupNormalization" else {})


def norm_numpy(np: Any, p: Params, x: Any, w0: Any, w1: Any, w2: Any = None, w3: Any = None) -> Any:
    if p.layer == "BatchNormalization":
        return (x - w2) / np.sqrt(w3 + p.eps) * w0 + w1
    if p.layer == "LayerNormalization":
        return standardised(np, p, x, (-1,)) * w0 + w1
    return standardised(np, p, x.reshape(len(x), -1, 2, 2), (1, 3)).reshape(x.shape) * w0 + w1


def attention(tf: Any, p: Params, x: Any, other: Any, **w: Any) -> Any:
    options = {"num_heads": p.heads, "key_dim": 2, "use_bias": False}
    return call(tf, "MultiHeadAttention", options, [x, other], by_name(w))


# Layers without weights, on an image, and their arguments.
PLAIN: dict[str, dict[str, Any]] = {
    "MaxPooling2D": {"pool_size": 3, "strides": 2, "padding": "same"},
    "AveragePooling2D": {"pool_size": 3, "strides": 2, "padding": "same"},
    "GlobalAveragePooling2D": {},
    "GlobalMaxPooling2D": {"keepdims": True},
    "Flatten": {},
    "Reshape": {"target_shape": (-1, 2)},
    "Permute": {"dims": (3, 1, 2)},
    "ZeroPadding2D": {"padding": ((0, 1), (2, 0))},
    "Cropping2D": {"cropping": ((1, 0), (0, 2))},
    "UpSampling2D": {"size": (2, 3)},
    "ReLU": {"max_value": 6.0, "negative_slope": 0.25, "threshold": 1.0},
    "Rescaling": {"scale": 0.25, "offset": 1.0},
}
BATCH = {"batch": (1, 2, 3)}

keras_dense = Spec(
    "keras_dense",
    params={
        **BATCH,
        "activation": (None, "relu", "tanh", "softmax"),
        "use_bias": (True, False),
        "rank": (2, 3, 4),
        "width": (3, 1),
    },
    inputs=lambda p: {
        "x": Tensor((p.batch, *(2, 3, p.width)[4 - p.rank :])),
        **weights((p.width, 4), *[(4,)] * p.use_bias),
    },
    tf=lambda tf, p, x, **w: call(
        tf,
        "Dense",
        {"units": 4, "activation": p.activation, "use_bias": p.use_bias},
        [x],
        by_name(w),
    ),
    error=lambda p: "saturating" if p.activation else "sum_of_products",
)

keras_convolution = Spec(
    "keras_convolution",
    params={
        **BATCH,
        "layer": ("Conv2D", "Conv1D", "DepthwiseConv2D", "SeparableConv2D", "Conv2DTranspose"),
        "padding": lambda p: ("valid", "same", *(("causal",) if p.layer == "Conv1D" else ())),
        "kernel_size": (2, 1, 3),
        "strides": (1, 2),
        "dilation_rate": dilations,
        "width": (5, 6),
    },
    inputs=convolved,
    tf=lambda tf, p, x, **w: call(tf, p.layer, conv_options(p), [x], by_name(w)),
    error="sum_of_products",
)

keras_normalization = Spec(
    "keras_normalization",
    params={
        **BATCH,
        "layer": ("BatchNormalization", "LayerNormalization", "GroupNormalization"),
        "eps": (1e-3, 1e-6),
        "rank": (3, 4),
        "width": (3, 1),
    },
    inputs=normalised,
    tf=lambda tf, p, x, **w: call(tf, p.layer, norm_options(p), [x], by_name(w)),
    numpy=norm_numpy,
    error=lambda p: "formula" if p.layer == "BatchNormalization" else "normalization",
)

keras_attention = Spec(
    "keras_attention",
    params={**BATCH, "heads": (2, 1), "keys": (3, 1)},
    inputs=lambda p: {
        # A score is a product of four inputs.
        "x": Tensor((p.batch, 2, 3), fill=in_float16_at_most(p, 1)),
        "other": Tensor((p.batch, p.keys, 3), fill=in_float16_at_most(p, 1)),
        **weights(*[(3, p.heads, 2)] * 3, (p.heads, 2, 3)),
    },
    tf=attention,
    error="stable",
)

keras_image_layer = Spec(
    "keras_image_layer",
    params={**BATCH, "layer": tuple(PLAIN), "width": (3, 4)},
    inputs=lambda p: {"x": Tensor((p.batch, 4, p.width, 2))},
    tf=lambda tf, p, x: call(tf, p.layer, PLAIN[p.layer], [x]),
    error=lambda p: "average" if "Average" in p.layer else "stable",
)
