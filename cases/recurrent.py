"""Recurrent layers: the functions that `torch.nn.LSTM` and `GRU` call, and Keras's layers."""

from typing import Any

from oracle import Call, Params, Spec, Tensor

from .strategies import Fields

# Kept, since a function that is traced again may not create variables again.
LAYERS: dict[object, Any] = {}


def moderate(draw: Any) -> Any:
    """Weights and states of the size that training gives. Larger ones amplify every rounding."""
    return draw.rng.uniform(-1, 1, draw.values.shape)


def weights(p: Params, gates: int) -> dict[str, Tensor]:
    directions, rows = 1 + p.bidirectional, gates * p.hidden_size
    shapes: list[tuple[int, ...]] = []
    for layer in range(p.num_layers):
        features = directions * p.hidden_size if layer else p.input_size
        shapes += directions * [(rows, features), (rows, p.hidden_size), *[(rows,)] * 2 * p.bias]
    return {f"w{i}": Tensor(each, weight=True, fill=moderate) for i, each in enumerate(shapes)}


def layer(gates: int, *states: str) -> Fields:
    def inputs(p: Params) -> dict[str, Tensor]:
        steps = (p.batch, p.length) if p.batch_first else (p.length, p.batch)
        state = Tensor(
            (p.num_layers * (1 + p.bidirectional), p.batch, p.hidden_size), fill=moderate
        )
        x = Tensor((*steps, p.input_size))
        return {"x": x, **dict.fromkeys(states, state), **weights(p, gates)}

    params = {
        # A layer's weights are its own parameters, and never inputs.
        "weights": ("constant",),
        "bias": (False, True),
        "num_layers": (1, 2),
        "bidirectional": (False, True),
        "batch_first": (False, True),
        "input_size": (1, 3),
        "hidden_size": (1, 2),
        "length": range(1, 5),
    }
    return {"params": params, "inputs": inputs, "dynamic": ("length",)}


def has_fixed_length(p: Params) -> bool:
    """torch.export unrolls the steps."""
    return p.dynamic != "sizes"


def keras_layer(tf: Any, p: Params, name: str, dtype: str) -> Any:
    if dtype == "float64":
        # The judge needs many runs, and Keras's eager loop is slow.
        raise NotImplementedError("the NumPy reference stands in for float64")
    key = (name, p.hidden_size, p.input_size, p.bias, p.bidirectional, dtype)
    if key not in LAYERS:
        options = {"use_bias": p.bias, "return_sequences": True, "return_state": True}
        zeros = {"kernel_initializer": "zeros", "recurrent_initializer": "zeros"}
        with tf.init_scope():
            made = getattr(tf.keras.layers, name)(p.hidden_size, **options, **zeros, dtype=dtype)
            if p.bidirectional:
                made = tf.keras.layers.Bidirectional(made, dtype=dtype)
            made.build((None, None, p.input_size))
        LAYERS[key] = made
    return LAYERS[key]


def in_keras(tf: Any, p: Params, name: str, x: Any, states: Any, weights: Any) -> Any:
    """Weights, states and results are laid out as in torch."""
    # Keras has the first two gates of a GRU the other way round, and one bias for an LSTM.
    gates = (0, 1, 2, 3) if name == "LSTM" else (1, 0, 2)
    rows = [gate * p.hidden_size + row for gate in gates for row in range(p.hidden_size)]
    ordered, own = [tf.gather(each, rows) for each in weights], []
    for start in range(0, len(ordered), 4 if p.bias else 2):
        own += [tf.transpose(each) for each in ordered[start : start + 2]]
        if p.bias:
            biases = ordered[start + 2 : start + 4]
            own.append(biases[0] + biases[1] if name == "LSTM" else tf.stack(biases))
    made = keras_layer(tf, p, name, x.dtype.name)
    # These are the seeds of a dropout that is off.
    seeds = [tf.zeros(each.shape, each.dtype) for each in made.non_trainable_variables]
    initial = [state[side] for side in range(1 + p.bidirectional) for state in states]
    (y, *final), _ = made.stateless_call(own, seeds, x, initial_state=initial)
    return (y, *(tf.stack(final[place :: len(states)]) for place in range(len(states))))


def is_one_layer(p: Params) -> bool:
    """What a Keras layer can do."""
    return p.num_layers == 1 and p.batch_first


def step(np: Any, x: Any, states: list[Any], weights: list[Any]) -> list[Any]:
    """The states after one input: a GRU has one, and an LSTM two."""

    def sigmoid(value: Any) -> Any:
        return 1 / (1 + np.exp(-value))

    biases = weights[2:] or (0, 0)
    fed, kept = x @ weights[0].T + biases[0], states[0] @ weights[1].T + biases[1]
    if len(states) == 2:
        enter, forget, new, leave = np.split(fed + kept, 4, 1)
        cell = sigmoid(forget) * states[1] + sigmoid(enter) * np.tanh(new)
        return [sigmoid(leave) * np.tanh(cell), cell]
    reset, update, _ = np.split(sigmoid(fed + kept), 3, 1)
    new = np.tanh(np.split(fed, 3, 1)[2] + reset * np.split(kept, 3, 1)[2])
    return [(1 - update) * new + update * states[0]]


def layer_numpy(np: Any, p: Params, x: Any, h: Any, c: Any = None, **w: Any) -> tuple[Any, ...]:
    x = x.swapaxes(0, 1) if p.batch_first else x
    each, final = 4 if p.bias else 2, list[Any]()
    for _ in range(p.num_layers):
        sides = []
        for direction in (1, -1)[: 1 + p.bidirectional]:
            own = [*w.values()][each * len(final) :][:each]
            states, outputs = [state[len(final)] for state in (h, c) if state is not None], []
            for one in x[::direction]:
                states = step(np, one, states, own)
                outputs.append(states[0])
            sides.append(np.stack(outputs[::direction]))
            final.append(states)
        x = np.concatenate(sides, 2)
    return (x.swapaxes(0, 1) if p.batch_first else x, *map(np.stack, zip(*final, strict=True)))


def arguments(p: Params) -> tuple[Any, ...]:
    """With no dropout, and not in training."""
    return p.bias, p.num_layers, 0.0, False, p.bidirectional, p.batch_first


lstm = Spec(
    "lstm",
    **layer(4, "h", "c"),
    torch=Call(
        lambda torch, p, x, h, c, **w: torch.lstm(x, (h, c), [*w.values()], *arguments(p)),
        only=has_fixed_length,
    ),
    tf=Call(
        lambda tf, p, x, h, c, **w: in_keras(tf, p, "LSTM", x, (h, c), w.values()),
        only=is_one_layer,
        label="Keras's layer",
    ),
    numpy=layer_numpy,
    error="saturating",
)

gru = Spec(
    "gru",
    **layer(3, "h"),
    torch=Call(
        lambda torch, p, x, h, **w: torch.gru(x, h, [*w.values()], *arguments(p)),
        only=has_fixed_length,
    ),
    tf=Call(
        lambda tf, p, x, h, **w: in_keras(tf, p, "GRU", x, (h,), w.values()),
        only=is_one_layer,
        label="Keras's layer",
    ),
    numpy=layer_numpy,
    error="saturating",
)
