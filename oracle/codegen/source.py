"""A function as source text: with known values written in, and all that it refers to."""

import ast
import copy
import functools
import inspect
import linecache
from collections.abc import Callable
from types import CodeType, FunctionType, ModuleType
from typing import Any

from oracle.spec import Params


def helper_source(name: str, function: Callable[..., Any]) -> str:
    """Any function as `def name(...)`, after everything that it refers to."""
    needed: dict[str, str] = {}
    user = ast.parse(f"def f(): {name}").body[0]
    assert isinstance(user, ast.FunctionDef)
    gather(user, {name: function}, needed)
    return "\n".join(needed.values())


class ConstantFolder(ast.NodeTransformer):
    """Replace each expression that uses none of the `opaque` names by its value."""

    def __init__(self, scope: dict[str, Any], opaque: set[str]) -> None:
        self.scope, self.opaque = scope, opaque

    def visit(self, node: ast.AST) -> Any:
        stored = isinstance(getattr(node, "ctx", None), ast.Store)
        # A field of an f-string would be read as a set.
        kept = stored or isinstance(node, ast.FormattedValue)
        if isinstance(node, ast.expr) and not kept and (value := self.literal(node)):
            return value
        node = self.generic_visit(node)
        if isinstance(node, ast.BoolOp) and _is_literal(first := node.values[0]):
            decided = bool(ast.literal_eval(first)) == isinstance(node.op, ast.Or)
            node = first if decided else node
        if isinstance(node, ast.If | ast.IfExp) and _is_literal(node.test):
            return node.body if ast.literal_eval(node.test) else node.orelse
        if isinstance(node, ast.Call):
            node = _plain(node)
        if isinstance(node, ast.FunctionDef):
            returns = [i for i, line in enumerate(node.body) if isinstance(line, ast.Return)]
            node.body = node.body[: returns[0] + 1] if returns else node.body
        if isinstance(node, ast.If | ast.For | ast.With) and not node.body:
            node.body = [ast.Pass()]
        return node

    def literal(self, node: ast.expr) -> ast.expr | None:
        if any(isinstance(each, ast.Name) and each.id in self.opaque for each in ast.walk(node)):
            return None
        try:
            text = repr(eval(ast.unparse(node), self.scope))
            value = ast.parse(text, mode="eval").body
        except Exception:
            # Dead code need not make sense for these parameters.
            return None
        if text in ("inf", "-inf", "nan"):
            return ast.parse(f"float({text!r})", mode="eval").body
        return value if _is_literal(value) else None


def _is_literal(node: ast.expr) -> bool:
    try:
        ast.literal_eval(node)
    except ValueError:
        return False
    return True


def _plain(call: ast.Call) -> ast.expr:
    """`getattr(a, "b")` as `a.b`, and literal arguments spread out."""
    call.keywords = [each for keyword in call.keywords for each in _spread(keyword)]
    call.args = [
        each
        for arg in call.args
        for each in (
            arg.value.elts
            if isinstance(arg, ast.Starred) and isinstance(arg.value, ast.Tuple | ast.List)
            else [arg]
        )
    ]
    match call:
        case ast.Call(ast.Name("getattr"), [owner, ast.Constant(str(name))]) if name.isidentifier():
            return ast.Attribute(owner, name, ast.Load())
    return call


def _spread(keyword: ast.keyword) -> list[ast.keyword]:
    """`**{"stride": 2}` as `stride=2`."""
    if keyword.arg or not isinstance(keyword.value, ast.Dict) or not _is_literal(keyword.value):
        return [keyword]
    pairs = zip(ast.literal_eval(keyword.value), keyword.value.values, strict=True)
    return [ast.keyword(name, value) for name, value in pairs]


def gather(definition: ast.stmt, scope: dict[str, Any], needed: dict[str, str]) -> None:
    """Add the helpers, modules and constants that `definition` refers to."""
    names = {node.id for node in ast.walk(definition) if isinstance(node, ast.Name)}
    for name in sorted(names & scope.keys() - assigned(definition)):
        value = scope[name]
        if name in needed:
            continue
        needed[name] = ""
        if isinstance(value, ModuleType):
            text = f"import {value.__name__}" + (f" as {name}" if name != value.__name__ else "")
        elif isinstance(value, Params):
            text = f"import types\n{name} = types.SimpleNamespace({repr(value).partition('(')[2]}"
        elif (
            isinstance(value, FunctionType)
            and not _is_library(value)
            and (helper := definition_of(value))
        ):
            helper.name = name
            gather(helper, scope_of(value), needed)
            text = ast.unparse(helper)
        elif statement := _statement(name, scope.get("__file__", "")):
            gather(statement, scope, needed)
            text = ast.unparse(statement)
        elif hasattr(value, "__qualname__"):
            text = f"from {value.__module__} import {value.__name__} as {name}"
            text = text.replace(f" {name} as {name}", f" {name}")
        else:
            # An object of a closure may have no text. A description stands in for it.
            text = f"{name} = {value!r}" if "<" not in repr(value) else f"{name} = {repr(value)!r}"
        del needed[name]
        needed[name] = text


def _statement(name: str, file: str) -> ast.stmt | None:
    """The assignment or class that gives a module's global its value."""
    for node in reversed(_parse("".join(linecache.getlines(file))).body):
        if isinstance(node, ast.AnnAssign) and node.value:
            node = ast.Assign([node.target], node.value, lineno=node.lineno)
        if isinstance(node, ast.Assign) and name in map(ast.unparse, node.targets):
            return node
        if isinstance(node, ast.ClassDef) and node.name == name:
            return node
    return None


def _is_library(function: FunctionType) -> bool:
    ours = function.__module__.partition(".")[0] == "oracle"
    return not ours and "/lib/python" in function.__code__.co_filename


def scope_of(function: FunctionType) -> dict[str, Any]:
    return {**function.__globals__, **inspect.getclosurevars(function).nonlocals}


def assigned(definition: ast.stmt) -> set[str]:
    names = set()
    for node in ast.walk(definition):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, ast.arg):
            names.add(node.arg)
        elif isinstance(node, ast.alias):
            names.add((node.asname or node.name).partition(".")[0])
        elif isinstance(node, ast.FunctionDef | ast.ClassDef) and node is not definition:
            names.add(node.name)
    return names


def definition_of(function: FunctionType) -> ast.FunctionDef | None:
    """The function or lambda as a plain `def`, without annotations or a docstring."""
    text = _definition_text(function.__code__, function.__code__.co_filename)
    return next((each for each in ast.parse(text).body if isinstance(each, ast.FunctionDef)), None)


@functools.cache
def _definition_text(code: CodeType, file: str) -> str:
    """`file` is part of the key, since equal code in two files need not have the same text."""
    spans = [
        ((line, start), (last, end))
        for line, last, start, end in code.co_positions()
        if line and last and start is not None and end
    ]

    def overlap(node: ast.FunctionDef | ast.Lambda) -> tuple[int, int]:
        # Several lambdas may start on one line: take the innermost that holds most of the code.
        first, last = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
        return sum(first <= start and end <= last for start, end in spans), node.col_offset  # type: ignore[operator]

    found = [
        node
        for node in ast.walk(_parse("".join(linecache.getlines(file))))
        if isinstance(node, ast.FunctionDef | ast.Lambda)
        and code.co_firstlineno
        in [each.lineno for each in (node, *getattr(node, "decorator_list", ()))]
    ]
    if not found:
        return ""
    node = copy.deepcopy(max(found, key=overlap))
    definition = ast.parse("def f(): pass").body[0]
    assert isinstance(definition, ast.FunctionDef)
    definition.args = node.args
    if isinstance(node, ast.Lambda):
        definition.body = [ast.Return(node.body)]
    else:
        definition.body = node.body[1:] if ast.get_docstring(node) else node.body
    for each in ast.walk(definition):
        if isinstance(each, ast.arg):
            each.annotation = None
        elif isinstance(each, ast.FunctionDef):
            each.returns = None
        elif isinstance(each, ast.AnnAssign):
            each.annotation = ast.Name("object", ast.Load())
    return ast.unparse(definition)


@functools.lru_cache(maxsize=16)
def _parse(text: str) -> ast.Module:
    return ast.parse(text)
