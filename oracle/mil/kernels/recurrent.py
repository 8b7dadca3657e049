"""Recurrent layers. Sequences are (time, batch, feature)."""

from collections.abc import Callable

import numpy as np

from oracle.mil.kernels.activation import relu, sigmoid
from oracle.mil.problems import Unverified, require
from oracle.mil.registry import Array, kernel

# The hidden state, and for an LSTM the cell state after it.
State = tuple[Array, ...]

_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "linear": np.asarray,
    "relu": relu,
    "sigmoid": sigmoid,
    "tanh": np.tanh,
}


@kernel()
def rnn(
    x: Array,
    initial_h: Array,
    weight_ih: Array,
    weight_hh: Array,
    direction: str,
    output_sequence: bool,
    activation: str,
    bias: Array | None = None,
) -> State:
    def step(inputs: Array, h: Array) -> State:
        return (_activate(activation, inputs + h @ weight_hh.T),)

    return _scan(step, _project(x, weight_ih, bias), (initial_h,), direction, output_sequence)


@kernel()
def gru(
    x: Array,
    initial_h: Array,
    weight_ih: Array,
    weight_hh: Array,
    direction: str,
    output_sequence: bool,
    recurrent_activation: str,
    activation: str,
    bias: Array | None = None,
) -> State:
    def step(inputs: Array, h: Array) -> State:
        x_reset, x_new, x_update = np.split(inputs, 3, -1)
        h_reset, h_new, h_update = np.split(h @ weight_hh.T, 3, -1)
        reset = _activate(recurrent_activation, x_reset + h_reset)
        update = _activate(recurrent_activation, x_update + h_update)
        return ((1 - update) * _activate(activation, x_new + reset * h_new) + update * h,)

    return _scan(step, _project(x, weight_ih, bias), (initial_h,), direction, output_sequence)


@kernel()
def lstm(
    x: Array,
    initial_h: Array,
    initial_c: Array,
    weight_ih: Array,
    weight_hh: Array,
    direction: str,
    output_sequence: bool,
    recurrent_activation: str,
    cell_activation: str,
    activation: str,
    bias: Array | None = None,
    peephole: Array | None = None,
    weight_ih_back: Array | None = None,
    weight_hh_back: Array | None = None,
    bias_back: Array | None = None,
    peephole_back: Array | None = None,
    clip: float | None = None,
) -> State:
    if clip is not None or any(np.any(each) for each in (peephole, peephole_back)):
        raise Unverified("MIL's equations leave out peepholes and clipping")

    def run(inputs: Array, weight: Array, state: State, direction: str) -> State:
        def step(inputs: Array, h: Array, c: Array) -> State:
            *gates, cell = np.split(inputs + h @ weight.T, 4, -1)
            write, forget, read = (_activate(recurrent_activation, gate) for gate in gates)
            c = forget * c + write * _activate(cell_activation, cell)
            return read * _activate(activation, c), c

        return _scan(step, inputs, state, direction, output_sequence)

    inputs = _project(x, weight_ih, bias)
    if direction != "bidirectional":
        return run(inputs, weight_hh, (initial_h, initial_c), direction)
    assert weight_ih_back is not None and weight_hh_back is not None  # MIL's builder checks.
    (h, h_back), (c, c_back) = np.split(initial_h, 2, -1), np.split(initial_c, 2, -1)
    forward = run(inputs, weight_hh, (h, c), "forward")
    inputs_back = _project(x, weight_ih_back, bias_back)
    backward = run(inputs_back, weight_hh_back, (h_back, c_back), "reverse")
    return tuple(np.concatenate(pair, -1) for pair in zip(forward, backward, strict=True))


def _activate(name: str, x: Array) -> Array:
    if name.lower() not in _ACTIVATIONS:
        raise Unverified(f"MIL does not define the constants of the activation {name}")
    return _ACTIVATIONS[name.lower()](x)


def _project(x: Array, weight: Array, bias: Array | None) -> Array:
    require(x.shape[-1] == weight.shape[1], f"weight {weight.shape} does not fit {x.shape}")
    return x @ weight.T + (0 if bias is None else bias)


def _scan(
    step: Callable[..., State], inputs: Array, state: State, direction: str, output_sequence: bool
) -> State:
    """Return the op's outputs: the hidden states, then each final state."""
    steps, batch, _ = inputs.shape
    require(all(len(each) == batch for each in state), f"the initial state is not of batch {batch}")
    hidden = np.empty((steps, *state[0].shape))
    for time in range(steps)[:: -1 if direction == "reverse" else 1]:
        state = step(inputs[time], *state)
        hidden[time] = state[0]
    return (hidden if output_sequence else state[0][None], *state)
