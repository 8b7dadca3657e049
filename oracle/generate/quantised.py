"""What differs in the space of a quantised cell."""

from collections.abc import Mapping, Sequence
from typing import Any

from oracle.core.quantisation import PER_CHANNEL, SCHEME
from oracle.spec import Choices, Params, Spec

# A range is calibrated on these values, so none may be infinite or at the limits of float32.
STYLES = ("ramp", "integers", "normal", "tiny", "large", "ties")
ELEMENTWISE = ("exact", "arithmetic", "formula")


def declared(
    spec: Spec, floats: dict[str, Choices], precision: str, schemes: Sequence[str]
) -> dict[str, Choices]:
    """`floats` has the spec's parameters as they are in a float cell."""

    def scheme(p: Params) -> Sequence[str]:
        # The others quantise weights, and so leave an op without any as it is.
        static = [each for each in schemes if each.startswith("static")]
        return schemes if _has_weights(spec, p) or not static else static

    def per_channel(p: Params) -> Sequence[bool]:
        # Blocks and palettes have no such choice.
        has_choice = _has_weights(spec, p) and not schemes[0].startswith("blocks")
        return (False, True) if has_choice else (False,)

    own = {name: choices for name, choices in floats.items() if name != "seed"}
    own |= {"precision": (precision,), "dynamic": ("static",)}
    own["values"] = spec.params.get("values", STYLES)
    own |= {name: ("float",) for name in ("dtype", "other_dtype") if _may_be_float(own.get(name))}
    own |= choices if isinstance(choices := spec.in_precision(precision), Mapping) else {}
    return own | {
        SCHEME.format(precision): scheme,
        PER_CHANNEL.format(precision): per_channel,
        "seed": floats["seed"],
    }


def can_be_quantised(spec: Spec, point: Mapping[str, Any]) -> bool:
    p = Params(**point)
    if any(0 in each.shape for each in spec.inputs(p).values() if each):
        return False
    return point[SCHEME.format(point["precision"])].startswith("static") or _has_weights(spec, p)


def _may_be_float(choices: Choices | None) -> bool:
    return choices is not None and (callable(choices) or "float" in choices)


def _has_weights(spec: Spec, p: Params) -> bool:
    """Whether it has a constant with channels. The operand of an elementwise op is no weight."""
    if spec.error_model(p) in ELEMENTWISE:
        return False
    tensors = [each for each in spec.inputs(p).values() if each and each.dtype == "float"]
    return p.weights == "constant" and any(each.weight and len(each.shape) > 1 for each in tensors)
