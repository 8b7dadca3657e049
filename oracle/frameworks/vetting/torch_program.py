"""The JSON of an exported program. torch evaluates much of its text, or pastes it into code."""

import json
import re
from collections.abc import Callable
from typing import Any

from oracle.frameworks.vetting import Unsafe, in_code, require_plain
from oracle.frameworks.vetting.torch_expressions import vet_guard, vet_size

# What a node may call. torch itself would look up any name in `torch`, `operator` and `math`.
TARGETS = re.compile(
    r"torch\.ops\.(aten|prims|quantized|quantized_decomposed|torchao|torchvision|onnx|onnx_symbolic)"
    r"\.(?!(from_file|save)\.)\w+\.(?!__)\w+"
    r"|torch\.ops\.higher_order\.(cond|while_loop|map_impl|scan|associative_scan|flex_attention"
    r"|wrap_with_autocast|wrap_with_set_grad_enabled|auto_functionalized|auto_functionalized_v2"
    r"|with_effects|invoke_subgraph|hints_wrapper|out_dtype)"
    r"|_operator\.(getitem|add|sub|mul|truediv|floordiv|mod|pow|neg|pos|abs"
    r"|eq|ne|lt|le|gt|ge|and_|or_|xor|not_|lshift|rshift)"
    r"|math\.(ceil|floor|trunc)"
    r"|torch\._?sym_[a-z]+"
    r"|torch\._functorch\.predispatch\."
    r"(_(add|remove)_batch_dim|_vmap_(in|de)crement_nesting|lazy_load_decompositions)"
)


def vet_program(value: Any, field: str = "", in_node: bool = False) -> None:
    """Hold each text to the rule of its field. That of a field with no rule must be a name."""
    if isinstance(value, dict):
        if field == "metadata" and all(isinstance(each, str) for each in value.values()):
            # Source lines and the like, which are only shown.
            return
        for key, each in value.items():
            vet_program(each, key, key == "nodes" or (in_node and key != "graph"))
    elif isinstance(value, list):
        for each in value:
            vet_program(each, field, in_node)
    elif in_node and field in ("as_string", "as_strings"):
        # torch escapes the text that an op takes, though not the text that the model takes.
        return
    elif isinstance(value, str):
        RULES.get(field, vet_name)(value)


def vet_name(text: str) -> None:
    if text and not text.isidentifier():
        raise in_code(text)


def _vet_attribute(text: str) -> None:
    require_plain(text)
    if any(re.fullmatch(r"__\w+__", part) for part in text.split(".")):
        raise in_code(text)


def _vet_target(text: str) -> None:
    if not TARGETS.fullmatch(text):
        raise Unsafe(f"it calls {text[:80]!r}, which may do more than compute")


def _vet_arguments(text: str) -> None:
    _vet_structure(text)
    _, tree = json.loads(text)
    # The keywords become the parameters of a generated function.
    for keywords in tree["children_spec"][1:]:
        for name in json.loads(keywords["context"] or "null") or ():
            vet_name(str(name))


def _vet_structure(text: str) -> None:
    _, tree = json.loads(text)
    pending = [tree]
    while pending:
        node = pending.pop()
        pending += node["children_spec"]
        _vet_context(_decoded(node["context"]))


def _decoded(context: Any) -> Any:
    """Most containers store their context as JSON, and a named tuple stores its name."""
    try:
        return json.loads(context)
    except (TypeError, ValueError):
        return context


def _vet_context(context: Any) -> None:
    if isinstance(context, dict):
        # That is how an enum, and the factory of a defaultdict, are stored.
        raise Unsafe("the structure of its inputs or outputs names a module to import")
    if isinstance(context, list):
        for each in context:
            _vet_context(each)
    elif isinstance(context, str):
        require_plain(context)


RULES: dict[str, Callable[[str], None]] = {
    "target": _vet_target,
    "as_operator": _vet_target,
    "expr_str": vet_size,
    "guards_code": vet_guard,
    "in_spec": _vet_arguments,
    "out_spec": _vet_structure,
    "as_string": require_plain,
    "torch_version": require_plain,
    "fqn": _vet_attribute,
    "parameter_name": _vet_attribute,
    "buffer_name": _vet_attribute,
    "tensor_constant_name": _vet_attribute,
    # JSON has no number for these.
    "as_float": require_plain,
    "as_floats": require_plain,
}
