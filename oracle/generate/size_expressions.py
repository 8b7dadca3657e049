"""Arithmetic on sizes, as exporters write it. The text may come from a file, so it runs no code."""

import ast
import functools
import math
from collections.abc import Mapping
from types import CodeType, SimpleNamespace
from typing import Any

FUNCTIONS = {
    "min": min,
    "max": max,
    "abs": abs,
    "int": int,
    "float": float,
    "round": round,
    "math": SimpleNamespace(floor=math.floor, ceil=math.ceil, trunc=math.trunc, sqrt=math.sqrt),
    "torch": SimpleNamespace(sym_float=float, sym_max=max, sym_min=min),
}
ATTRIBUTES = {"shape", *vars(FUNCTIONS["math"]), *vars(FUNCTIONS["torch"])}
# Powers and shifts are left out, since a short one can fill the memory.
SYNTAX = (
    *(ast.Expression, ast.Name, ast.Load, ast.Subscript, ast.Call, ast.IfExp),
    *(ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod),
    *(ast.UnaryOp, ast.USub, ast.Not, ast.BoolOp, ast.And, ast.Or, ast.Compare, ast.cmpop),
)


def evaluate(text: str, names: Mapping[str, Any]) -> Any:
    """None if the text is not such arithmetic, or has no value with these names."""
    if (code := _compiled(text)) is None:
        return None
    try:
        return eval(code, {"__builtins__": {}, **FUNCTIONS}, names)
    except (ArithmeticError, AttributeError, LookupError, NameError, TypeError, ValueError):
        return None


@functools.lru_cache(4096)
def _compiled(text: str) -> CodeType | None:
    try:
        tree = ast.parse(text.strip(), mode="eval")
    except (SyntaxError, ValueError):
        return None
    return compile(tree, "<size>", "eval") if all(map(_is_arithmetic, ast.walk(tree))) else None


def _is_arithmetic(node: ast.AST) -> bool:
    if isinstance(node, ast.Attribute):
        return node.attr in ATTRIBUTES
    if isinstance(node, ast.Constant):
        return isinstance(node.value, int | float)
    return isinstance(node, SYNTAX)
