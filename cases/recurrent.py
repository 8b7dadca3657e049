"""Recurrent layers, through the functions that `torch.nn.LSTM` and `torch.nn.GRU` call."""

from typing import Any

from oracle import Params, Spec, Tensor

from .strategies import Fields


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
        # Exporters unroll the steps, so the length cannot be symbolic.
        "length": range(1, 3),
    }
    return {"params": params, "inputs": inputs}


lstm = Spec(
    "lstm",
    **layer(4, "h", "c"),
    torch=lambda torch, p, x, h, c, **w: torch.lstm(
        x, (h, c), [*w.values()], p.bias, p.num_layers, 0.0, False, p.bidirectional, p.batch_first
    ),
    error="saturating",
)

gru = Spec(
    "gru",
    **layer(3, "h"),
    torch=lambda torch, p, x, h, **w: torch.gru(
        x, h, [*w.values()], p.bias, p.num_layers, 0.0, False, p.bidirectional, p.batch_first
    ),
    error="saturating",
)
