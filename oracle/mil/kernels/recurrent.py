"""Recurrent layers. Sequences are (time, batch, feature)."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from oracle.mil.kernels.activation import relu, sigmoid, sigmoid_hard
from oracle.mil.problems import Unverified, require
from oracle.mil.readings import either
from oracle.mil.registry import Array, kernel

# The hidden state, and for an LSTM the cell state after it.
State = tuple[Array, ...]

# The definitions leave out the constants of these activations, the place of peepholes and
# clipping, and the order of a reversed sequence. All follow Apple's tests.
_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "hard_sigmoid": partial(sigmoid_hard, alpha=0.2, beta=0.5),
    "sigmoid_hard": partial(sigmoid_hard, alpha=0.2, beta=0.5),
    "scaled_tanh": np.tanh,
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
    reset_after: bool = False,
    input_bias: Array | None = None,
) -> tuple[Any, ...]:
    if reset_after or input_bias is not None:
        raise Unverified("MIL gives no equations for reset_after and input_bias")
    w_reset, w_new, w_update = np.split(weight_hh.T, 3, -1)

    def step(reset_first: bool, inputs: Array, h: Array) -> State:
        x_reset, x_new, x_update = np.split(inputs, 3, -1)
        reset = _activate(recurrent_activation, x_reset + h @ w_reset)
        update = _activate(recurrent_activation, x_update + h @ w_update)
        memory = (reset * h) @ w_new if reset_first else reset * (h @ w_new)
        return ((1 - update) * _activate(activation, x_new + memory) + update * h,)

    # The definition resets after the product, and Apple's tests before it.
    inputs = _project(x, weight_ih, bias)
    runs = [
        _scan(partial(step, reset_first), inputs, (initial_h,), direction, output_sequence)
        for reset_first in (False, True)
    ]
    return tuple(
        either("where gru applies its reset gate", *pair) for pair in zip(*runs, strict=True)
    )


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
    def run(inputs: Array, weight: Array, peep: Array | None, state: State, way: str) -> State:
        def gate(value: Array, c: Array, which: int) -> Array:
            seen = 0 if peep is None else c * np.split(peep, 3)[which]
            return _activate(recurrent_activation, value + seen)

        def step(inputs: Array, h: Array, c: Array) -> State:
            write, forget, read, cell = np.split(inputs + h @ weight.T, 4, -1)
            c = gate(forget, c, 1) * c + gate(write, c, 0) * _activate(cell_activation, cell)
            c = c if clip is None else np.clip(c, -clip, clip)
            return gate(read, c, 2) * _activate(activation, c), c

        return _scan(step, inputs, state, way, output_sequence)

    inputs = _project(x, weight_ih, bias)
    if direction != "bidirectional":
        return run(inputs, weight_hh, peephole, (initial_h, initial_c), direction)
    assert weight_ih_back is not None and weight_hh_back is not None  # MIL's builder checks.
    (h, h_back), (c, c_back) = np.split(initial_h, 2, -1), np.split(initial_c, 2, -1)
    forward = run(inputs, weight_hh, peephole, (h, c), "forward")
    inputs_back = _project(x, weight_ih_back, bias_back)
    hidden, *final = run(inputs_back, weight_hh_back, peephole_back, (h_back, c_back), "reverse")
    backward = (hidden[::-1], *final)
    return tuple(np.concatenate(pair, -1) for pair in zip(forward, backward, strict=True))


def _activate(name: str, x: Array) -> Array:
    require(name.lower() in _ACTIVATIONS, f"unknown activation {name}")
    return _ACTIVATIONS[name.lower()](x)


def _project(x: Array, weight: Array, bias: Array | None) -> Array:
    require(x.shape[-1] == weight.shape[1], f"weight {weight.shape} does not fit {x.shape}")
    return x @ weight.T + (0 if bias is None else bias)


def _scan(
    step: Callable[..., State], inputs: Array, state: State, direction: str, output_sequence: bool
) -> State:
    """Return the op's outputs: the hidden states as they were computed, then each final state."""
    steps, batch, _ = inputs.shape
    require(all(len(each) == batch for each in state), f"the initial state is not of batch {batch}")
    hidden = np.empty((steps, *state[0].shape))
    for time, current in enumerate(inputs[::-1] if direction == "reverse" else inputs):
        state = step(current, *state)
        hidden[time] = state[0]
    return (hidden if output_sequence else state[0][None], *state)
