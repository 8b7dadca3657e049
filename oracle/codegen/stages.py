"""A route's stages as lines of a script: each function's own body, with the job written in."""

import ast
import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from types import FunctionType
from typing import Any

from oracle.codegen.source import ConstantFolder, assigned, definition_of, gather, scope_of
from oracle.errors import OracleError
from oracle.route import Job, Stage

# What a script has in place of the parts of a job that are not plain data.
SCRIPT_NAMES = {
    "job.example": "example",
    "job.calibration": "calibration",
    "job.constants": "constants",
    "job.call": "call",
    "job.converters": "converters",
    "job.folder": "folder.name",
}
# What a script sets before the stages and reads after them.
RESERVED = {"feeds", "example", "calibration", "constants", "folder", "converters"}
FOLDER = "folder = tempfile.TemporaryDirectory()"
FAULT = 'def Fault(kind, message):\n    return AssertionError(f"wrong {kind}: {message}")'


def stage_lines(stages: Sequence[Stage], job: Job, product: str = "") -> list[str]:
    """A text for each stage of a route. `product` is what the first one reads."""
    texts: list[str] = []
    for stage in stages:
        lines, product = lines_of(stage, job, product)
        if stage.script is None and len(texts) == len(stages) - 1:
            if product != "run":
                lines.append(f"run = {product}")
            if len(job.cases[0].runs) > 1:
                # A just-in-time compiler must see the example first, as it did on the route.
                lines.append("run(example)")
            lines.append("outputs = run(feeds)")
        texts.append("\n".join(lines))
    return texts


def without_repeats(text: str) -> str:
    """Each stage is written by itself. A second temporary folder would remove the first."""
    lines = text.splitlines(keepends=True)
    once = ("import ", "from ", FOLDER)
    return "".join(x for i, x in enumerate(lines) if not (x.startswith(once) and x in lines[:i]))


def lines_of(stage: Stage, job: Job, product: str) -> tuple[list[str], str]:
    """The stage's own `script`, or else its body. Also returns the expression for its product."""
    if stage.script is None:
        return inline(inspect.unwrap(stage.run), job, product)
    return [stage.script(job) if callable(stage.script) else stage.script], ""


def inline(function: Callable[..., Any], job: Job, product: str) -> tuple[list[str], str]:
    """The lines of `function(product, job)` up to its one `return`, and what it returns."""
    definition = definition_of(function) if isinstance(function, FunctionType) else None
    if definition is None:
        raise OracleError(f"the stage {function!r} has no source text: give it a `script`")
    assert isinstance(function, FunctionType)
    parameter, job_name = (each.arg for each in definition.args.args)
    _rename_reserved(definition)
    scope, job = scope_of(function), replace(job, is_repro=True)
    definition = _JobWriter(
        scope | {job_name: job}, assigned(definition) - {job_name}, job_name
    ).visit(definition)
    *body, result = definition.body
    match result:
        case ast.Return(ast.Call(ast.Name("Runner"), [run, *_])):
            # A script needs only the function.
            result.value = run
    text = "\n".join(map(ast.unparse, body))
    names = {node.id for node in ast.walk(definition) if isinstance(node, ast.Name)}
    if job_name in names or not isinstance(result, ast.Return) or _returns_early(body):
        raise OracleError(
            f"the stage {function.__qualname__} cannot be written as a script: give it a `script`, "
            "or let it return once and use only plain data of the job"
        )
    needed = {"Fault": FAULT} if "Fault" in names else {}
    if "folder.name" in text:
        needed["folder"] = f"import tempfile\n{FOLDER}"
    if "case_params" in names:
        params = ", ".join(f"{name}={value!r}" for name, value in job.cases[0].params.items())
        needed["case_params"] = f"import types\ncase_params = types.SimpleNamespace({params})"
    gather(definition, scope, needed)
    start = [f"{parameter} = {product}"] if product not in ("", parameter) else []
    return [*needed.values(), *start, *filter(None, [text])], ast.unparse(result.value or result)


def _rename_reserved(definition: ast.FunctionDef) -> None:
    """A stage's own variables become global in a script, where they must not replace its inputs."""
    names = [node for node in ast.walk(definition) if isinstance(node, ast.Name)]
    taken = RESERVED.intersection(each.id for each in names if isinstance(each.ctx, ast.Store))
    for node in ast.walk(ast.Module(definition.body, [])):
        if isinstance(node, ast.Name) and node.id in taken:
            node.id = f"own_{node.id}"
        elif isinstance(node, ast.arg) and node.arg in taken:
            node.arg = f"own_{node.arg}"


def _returns_early(body: Sequence[ast.AST]) -> bool:
    own = [node for node in body if not isinstance(node, ast.FunctionDef | ast.ClassDef)]
    return any(isinstance(n, ast.Return) or _returns_early([*ast.iter_child_nodes(n)]) for n in own)


class _JobWriter(ConstantFolder):
    """Write in what depends only on the job. What a stage stores on the job is for the report."""

    def __init__(self, scope: dict[str, Any], opaque: set[str], job_name: str) -> None:
        super().__init__(scope, opaque)
        self.job_name = job_name
        functions = [name for name, value in scope[job_name].settings.items() if callable(value)]
        self.spelled = SCRIPT_NAMES | {f"job.settings[{name!r}]": name for name in functions}
        self.spelled["job.cases[0].p"] = "case_params"

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Assign) and self._text(node.targets[0]).startswith("job."):
            return None
        if isinstance(node, ast.Attribute | ast.Subscript) and self._text(node) in self.spelled:
            return ast.parse(self.spelled[self._text(node)], mode="eval").body
        return super().visit(node)

    def literal(self, node: ast.expr) -> ast.expr | None:
        names = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
        if (
            not names
            or names & self.opaque
            or any(map(self._text(node).__contains__, self.spelled))
        ):
            return None
        # Any other call of a function or of a module may import a framework, or have an effect.
        given_job = {
            ast.unparse(each.func)
            for each in ast.walk(node)
            if isinstance(each, ast.Call) and self.job_name in map(ast.unparse, each.args)
        }
        names -= {self.job_name, *(name.partition(".")[0] for name in given_job), "len", "bool"}
        plain = all(isinstance(self.scope.get(n), str | int | tuple | list | dict) for n in names)
        return super().literal(node) if plain else None

    def _text(self, node: ast.AST) -> str:
        return ast.unparse(node).replace(f"{self.job_name}.", "job.")
