"""A spec's call as source text, with one case's parameters written in."""

import ast
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from oracle.codegen.source import ConstantFolder, assigned, definition_of, gather, scope_of
from oracle.core.case import Case
from oracle.graphs.calling import call_graph, source_of
from oracle.graphs.reading import read_graph
from oracle.spec import Params


@dataclass
class OpSource:
    # What the call does, for people.
    body: str
    # `def op(...)`, with everything that it refers to.
    source: str


def specialise(function: Callable[..., Any], source: str, case: Case) -> OpSource:
    if function is call_graph:
        graph = read_graph(case.params["graph"])
        return OpSource(str(graph), source_of(graph))
    definition = definition_of(function) if isinstance(function, FunctionType) else None
    if definition is None or len(definition.args.args) < 2:
        # A partial or a callable object has no text of its own.
        body = f"raise NotImplementedError({f'write {function!r} here'!r})"
        return OpSource(repr(function), f"def op(**inputs):\n    {body}")
    assert isinstance(function, FunctionType)
    framework, p, *inputs = definition.args.args
    absent = dict(
        zip([each.arg for each in inputs][::-1], definition.args.defaults[::-1], strict=False)
    )
    absent = {name: default for name, default in absent.items() if name not in case.inputs(0)}
    scope = scope_of(function) | {p.arg: Params(**case.params)}
    scope |= {name: eval(ast.unparse(default), scope) for name, default in absent.items()}
    definition.name = "op"
    definition.args.args = [each for each in inputs if each.arg not in absent]
    definition.args.defaults = []
    opaque = {each.arg for each in (framework, *definition.args.args)} | assigned(definition)
    definition = ConstantFolder(scope, opaque).visit(definition)
    body = "\n".join(map(ast.unparse, definition.body))
    if len(definition.body) == 1:
        body = body.removeprefix("return ")
    # An absent input that the body assigns to must still start as its default.
    for name in absent.keys() & opaque:
        definition.body.insert(0, ast.parse(f"{name} = {scope[name]!r}").body[0])
    needed: dict[str, str] = (
        {} if framework.arg == source else {framework.arg: f"{framework.arg} = {source}"}
    )
    gather(definition, {n: v for n, v in scope.items() if n not in opaque}, needed)
    text = ast.unparse(definition)
    if needed:
        # In a scope of their own, so that no name of the spec's can clash with the script's.
        inside = textwrap.indent("\n".join([*needed.values(), text, "return op"]), "    ")
        text = f"def make_op():\n{inside}\nop = make_op()"
    return OpSource(body, re.sub(r"\n\s*\n", "\n", text))
