"""Layers that are called again and again, each call with the state that the last one gave."""

from typing import Any

from oracle import Params, Spec, Tensor


def cache_inputs(p: Params) -> dict[str, Tensor | None]:
    return {
        "x": Tensor((p.batch, p.tokens, p.width)),
        "cache": Tensor((p.batch, p.slots, p.width)),
        "position": Tensor((1,), "int64", fill=lambda draw: draw.rng.integers(0, p.slots, 1)),
    }


def cache_torch(torch: Any, p: Params, x: Any, cache: Any, position: Any) -> Any:
    places = (position + torch.arange(p.tokens)) % p.slots
    if p.write == "index_copy":
        return cache.index_copy(1, places, x), position + p.tokens
    cache = cache.clone()
    cache[:, places] = x
    return cache, position + p.tokens


def cache_numpy(np: Any, p: Params, x: Any, cache: Any, position: Any) -> Any:
    cache = cache.copy()
    cache[:, (position + np.arange(p.tokens)) % p.slots] = x
    return cache, position + p.tokens


ring_cache = Spec(
    "ring_cache",
    params={
        "write": ("index_copy", "subscript"),
        "tokens": (1, 2, 3),
        "slots": range(3, 7),
        "width": range(1, 5),
    },
    inputs=cache_inputs,
    torch=cache_torch,
    numpy=cache_numpy,
    error="exact",
    carry={"cache": 0, "position": 1},
)


def cell_inputs(p: Params) -> dict[str, Tensor | None]:
    def weight(*shape: int) -> Tensor:
        return Tensor(shape, weight=True, fill=lambda draw: draw.rng.uniform(-1, 1, shape))

    return {
        "x": Tensor((p.batch, p.features)),
        "h": Tensor((p.batch, p.units)),
        "c": Tensor((p.batch, p.units)),
        "w_x": weight(4 * p.units, p.features),
        "w_h": weight(4 * p.units, p.units),
    }


def cell_tf(tf: Any, p: Params, x: Any, h: Any, c: Any, w_x: Any, w_h: Any) -> Any:
    gates = tf.matmul(x, w_x, transpose_b=True) + tf.matmul(h, w_h, transpose_b=True)
    take, keep, new, show = tf.split(gates, 4, 1)
    c = tf.sigmoid(keep) * c + tf.sigmoid(take) * tf.tanh(new)
    return tf.sigmoid(show) * tf.tanh(c), c


def cell_numpy(np: Any, p: Params, x: Any, h: Any, c: Any, w_x: Any, w_h: Any) -> Any:
    def sigmoid(z: Any) -> Any:
        return (1 + np.tanh(z / 2)) / 2

    take, keep, new, show = np.split(x @ w_x.T + h @ w_h.T, 4, 1)
    c = sigmoid(keep) * c + sigmoid(take) * np.tanh(new)
    return sigmoid(show) * np.tanh(c), c


lstm_cell = Spec(
    "lstm_cell",
    params={
        # A gate's error is absolute, so it would grow with a state of any larger size.
        "values": ("normal", "integers", "ties", "tiny"),
        "features": range(1, 5),
        "units": range(1, 5),
    },
    inputs=cell_inputs,
    torch=lambda torch, p, x, h, c, w_x, w_h: torch.lstm_cell(x, (h, c), w_x, w_h),
    tf=cell_tf,
    numpy=cell_numpy,
    error="saturating",
    carry={"h": 0, "c": 1},
)


def reach(p: Params) -> int:
    return p.dilation * (p.kernel_size - 1)


def stream_torch(torch: Any, p: Params, x: Any, last: Any, weight: Any) -> Any:
    x = torch.cat([last, x], 2)
    return torch.nn.functional.conv1d(x, weight, dilation=p.dilation), x[:, :, -reach(p) :]


def stream_tf(tf: Any, p: Params, x: Any, last: Any, weight: Any) -> Any:
    x, kernel = tf.concat([last, x], 2), tf.transpose(weight, [2, 1, 0])
    y = tf.nn.conv1d(tf.transpose(x, [0, 2, 1]), kernel, 1, "VALID", dilations=p.dilation)
    return tf.transpose(y, [0, 2, 1]), x[:, :, -reach(p) :]


def stream_numpy(np: Any, p: Params, x: Any, last: Any, weight: Any) -> Any:
    whole, length = np.concatenate([last, x], 2), x.shape[2]
    taps = [whole[:, :, tap * p.dilation :][:, :, :length] for tap in range(p.kernel_size)]
    return np.einsum("kbct,ock->bot", np.stack(taps), weight), whole[:, :, -reach(p) :]


streaming_conv = Spec(
    "streaming_conv",
    params={
        "kernel_size": (2, 3),
        "dilation": (1, 2),
        "channels": range(1, 4),
        "length": lambda p: range(2 if p.dynamic == "sizes" else 1, 7),
    },
    inputs=lambda p: {
        "x": Tensor((p.batch, p.channels, p.length)),
        "last": Tensor((p.batch, p.channels, reach(p))),
        "weight": Tensor((2, p.channels, p.kernel_size), weight=True),
    },
    dynamic=("length",),
    torch=stream_torch,
    tf=stream_tf,
    numpy=stream_numpy,
    error="sum_of_products",
    carry={"last": 1},
)
