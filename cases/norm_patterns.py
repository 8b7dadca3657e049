"""Normalisations and GELU out of plain ops, and near misses of them."""

from typing import Any

from oracle import Params, Spec, Tensor

from .fills import in_float16_at_most
from .near_misses import is_tf, mean, outputs, pattern


def normalised(p: Params) -> dict[str, Tensor]:
    sizes = (p.batch, *(p.width, p.width)[3 - p.rank :])
    if p.change == "keepdim":
        # Without the reduced axis, a mean still broadcasts with a square, along the other axis.
        sizes = (p.batch,) * p.rank
    scales = {"scale per row": (*sizes[1:-1], 1), "scale of higher rank": (2, *[1] * p.rank)}
    scale = Tensor(scales.get(p.change, sizes[-1:]), weight=True)
    # The error models know that squares may overflow, and not that fourth powers may.
    fill = in_float16_at_most(p, 4) if p.change == "exponent" else None
    x = Tensor((*sizes[:-1], 1) if p.change == "input broadcasts" else sizes, fill=fill)
    return {"x": x, "scale": scale}


def layer_norm(f: Any, p: Params, x: Any, scale: Any, shift: Any, jitter: Any = None) -> Any:
    axis, keep = -2 if p.change == "axis" else -1, p.change != "keepdim"
    centre = mean(f, x, -2 if p.change == "axis of the mean" else axis, keep)
    centred = centre - x if p.change == "operand order" else x - centre
    variance = mean(f, centred ** (4 if p.change == "exponent" else 2), axis, keep)
    if jitter is not None:
        # Errors relative to the raw values, as when one pass computes both moments.
        square = mean(f, x * x, axis, keep)
        centred = centred - jitter[0] * f.sqrt(square)
        variance = f.maximum(variance + jitter[1] * square, 0)
    deviation = f.sqrt(variance) + p.eps if p.change == "epsilon" else f.sqrt(variance + p.eps)
    return outputs(p, centred / deviation * scale + shift, centred)


def rms_norm(f: Any, p: Params, x: Any, scale: Any) -> Any:
    axis, keep = -2 if p.change == "axis" else -1, p.change != "keepdim"
    square = mean(f, x ** (4 if p.change == "exponent" else 2), axis, keep)
    root = f.sqrt(square) + p.eps if p.change == "epsilon" else f.sqrt(square + p.eps)
    y = root / x if p.change == "operand order" else x / root
    return outputs(p, y * scale, y)


def gelu(f: Any, p: Params, x: Any, other: Any = None) -> Any:
    half = 0.501 if p.change == "factor" else 0.5
    one = 1.001 if p.change == "addend" else 1.0
    off = 1.002 if p.change == "inner constant" else 1.0
    gate = other if p.change == "other gate" else x
    if p.form == "erf":
        curve = (f.math.erf if is_tf(f) else f.erf)(gate / (1.4142135623730951 * off))
    elif p.form == "tanh":
        curve = f.tanh(0.7978845608028654 * (gate + 0.044715 * off * gate**3.0))
    else:
        curve = f.sigmoid(gate * (1.702 * off))
        return outputs(p, curve * x if p.change == "operand order" else x * curve, curve)
    if p.change == "operand order":
        return x * (one - curve) * half
    return outputs(
        p, x * (curve + one) * half if p.form == "erf" else x * half * (curve + one), curve
    )


CHANGES = (
    *("axis", "keepdim", "exponent", "epsilon", "operand order"),
    *("scale per row", "scale of higher rank", "input broadcasts"),
)
SHAPES: dict[str, Any] = {"eps": (1e-5, 0.125), "rank": (3, 2), "width": range(2, 6)}

layer_norm_pattern = Spec(
    "layer_norm_pattern",
    **pattern(layer_norm, (*CHANGES, "axis of the mean"), **SHAPES),
    inputs=lambda p: normalised(p) | {"shift": normalised(p)["scale"]},
    numpy=lambda np, p, **inputs: layer_norm(np, p, **inputs, jitter=p.jitter),
    error="normalization",
)

rms_norm_pattern = Spec(
    "rms_norm_pattern", **pattern(rms_norm, CHANGES, **SHAPES), inputs=normalised, error="norm"
)

gelu_pattern = Spec(
    "gelu_pattern",
    **pattern(
        gelu,
        ("factor", "addend", "inner constant", "other gate", "operand order"),
        form=lambda p: ("erf", "tanh", *(() if p.change in ("factor", "addend") else ("sigmoid",))),
        width=range(4, 12),
    ),
    inputs=lambda p: {
        "x": Tensor((p.batch, p.width)),
        "other": Tensor((p.batch, p.width)) if p.change == "other gate" else None,
    },
    # As an output, the gate has an absolute error that does not shrink with the input.
    error=lambda p: "saturating" if p.change == "output" else "gated",
)
