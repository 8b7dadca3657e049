"""The names by which people know the catalogue's ops."""

import re
import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from oracle.discovery.catalogue import Entry

# TensorFlow's graph ops whose Python functions have another name.
TF_OPS = {
    "BiasAdd": "add",
    "Sub": "subtract",
    "Mul": "multiply",
    "Neg": "negative",
    "Pack": "stack",
    "PadV2": "pad",
    "Erfc": "gelu",
    "DepthwiseConv2dNative": "depthwise_conv2d",
    "Conv2DBackpropInput": "conv2d_transpose",
    **{name: f"reduce_{name}" for name in ("Sum", "Mean", "Prod", "Max", "Min", "Any", "All")},
}


@cache
def catalogue_names() -> dict[str, list[str]]:
    """Op -> names. Where ops share a name, the earlier op is the better match."""
    return tomllib.loads((files("oracle.cases") / "names.toml").read_text("utf-8"))


def specs_of(op: str, source: str, entries: Sequence[Entry]) -> list[Entry]:
    """Those that cover a node's op, the best first. `source` is "torch", "tf" or "onnx"."""
    # An in-place op is judged as the op itself.
    name = re.sub(r"^aten\.|(?<!_)_?\.\w+$|\.\w+$", "", op) if source == "torch" else op

    def same(known: str) -> bool:
        if source != "tf":
            # An op of another library keeps that in its name.
            is_of_a_library = "." in name and known == name
            return is_of_a_library or known == f"{'aten' if source == 'torch' else source}.{name}"
        function = known.rpartition(".")[2]
        return known.startswith("tf.") and _plain(function) == _plain(TF_OPS.get(op, op))

    by_name = {each.spec.name: each for each in entries}
    listed = [spec for spec, names in catalogue_names().items() if any(map(same, names))]
    # One overload may be another op, as `view(dtype)` is.
    exact = [spec for spec, names in catalogue_names().items() if source == "torch" and op in names]
    # A user's own spec is known by its name or an alias.
    named = [
        each.spec.name for each in entries if name.lower() in (each.spec.name, *each.spec.aliases)
    ]
    return [by_name[spec] for spec in dict.fromkeys([*exact, *listed, *named]) if spec in by_name]


def _plain(name: str) -> str:
    return re.sub(r"V\d$|_", "", name).lower()
