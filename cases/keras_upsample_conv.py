"""A Keras model in both layouts: `UpSampling2D`, then two `Conv2D` with 'same' padding."""

from typing import Any

from oracle import Params, Spec, Tensor

from .windows import same_padding

# Kept, since a function that is traced again may not create variables again.
MODELS: dict[object, Any] = {}


def image_shape(p: Params, *sizes: Any) -> tuple[Any, ...]:
    return (*sizes, p.channels) if p.data_format == "channels_last" else (p.channels, *sizes)


def inputs(p: Params) -> dict[str, Tensor]:
    return {
        "x": Tensor((p.batch, *image_shape(p, p.height, p.width))),
        "first_kernel": Tensor((*p.kernel_size, p.channels, p.filters), weight=True),
        "first_bias": Tensor((p.filters,), weight=True),
        "last_kernel": Tensor((*p.kernel_size, p.filters, 1), weight=True),
        "last_bias": Tensor((1,), weight=True),
    }


def sequential(tf: Any, p: Params, dtype: str) -> Any:
    if dtype == "float64":
        # Keras compiles a channels-first convolution anew on each call, so NumPy is far cheaper.
        raise NotImplementedError("the NumPy reference stands in for float64")
    key = (p.data_format, p.kernel_size, p.channels, p.filters, dtype)
    if key not in MODELS:
        layers, options = tf.keras.layers, {"data_format": p.data_format, "dtype": dtype}
        same = {"padding": "same", "kernel_initializer": "zeros"}
        with tf.init_scope():
            MODELS[key] = tf.keras.Sequential(
                [
                    tf.keras.Input(image_shape(p, None, None), dtype=dtype),
                    layers.UpSampling2D(2, **options),
                    layers.Conv2D(p.filters, p.kernel_size, **same, **options),
                    layers.Conv2D(1, p.kernel_size, **same, **options),
                ]
            )
    return MODELS[key]


def upsample_conv_tf(
    tf: Any, p: Params, x: Any, first_kernel: Any, first_bias: Any, last_kernel: Any, last_bias: Any
) -> Any:
    # The case's weights take the place of the model's own.
    weights = [first_kernel, first_bias, last_kernel, last_bias]
    return sequential(tf, p, x.dtype.name).stateless_call(weights, [], x)[0]


def upsample_conv_numpy(np: Any, p: Params, x: Any, **weights: Any) -> Any:
    last = p.data_format == "channels_last"
    x = (np.moveaxis(x, 3, 1) if last else x).repeat(2, axis=2).repeat(2, axis=3)
    sizes = x.shape[2:]
    pads = [same_padding(sizes[i], p.kernel_size[i], 1) for i in (0, 1)]
    for layer in ("first", "last"):
        kernel, padded = weights[f"{layer}_kernel"], np.pad(x, [(0, 0), (0, 0), *pads])
        windows = np.lib.stride_tricks.sliding_window_view(padded, sizes, axis=(2, 3))
        x = np.einsum("ncijhw,ijcf->nfhw", windows, kernel)
        x += weights[f"{layer}_bias"][:, None, None]
    return np.moveaxis(x, 1, 3) if last else x


WAVEFORM = {"kernel_size": (1, 54), "channels": 1, "filters": 32, "height": 1, "width": 16384}

keras_upsample_conv = Spec(
    "keras_upsample_conv",
    params={
        # A Keras model owns its weights.
        "weights": ("constant",),
        "batch": (1, 2, 3),
        "data_format": ("channels_last", "channels_first"),
        "kernel_size": ((1, 2), (1, 3), (1, 6), (4, 2)),
        "channels": range(1, 4),
        "filters": (2, 5),
        "height": range(1, 4),
        "width": range(1, 6),
    },
    inputs=inputs,
    examples=[
        WAVEFORM | {"data_format": "channels_last"},
        WAVEFORM | {"data_format": "channels_first"},
    ],
    tf=upsample_conv_tf,
    numpy=upsample_conv_numpy,
    error="sum_of_products",
)
