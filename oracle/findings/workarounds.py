"""A finding's workarounds. A spec's own rewrites are also checked to say the same as its op."""

import ast
import dataclasses
from collections.abc import Sequence
from types import FunctionType

from oracle.backends import routes
from oracle.codegen.calls import specialise
from oracle.codegen.source import definition_of
from oracle.core.case import Case
from oracle.core.finding import Workaround
from oracle.core.precision import DEFAULT
from oracle.errors import OracleError
from oracle.execute.case_runner import CaseRunner
from oracle.execute.executor import Executor
from oracle.findings.library_workarounds import LibraryWorkarounds
from oracle.generate.space import Space
from oracle.spec import Call

IMPORTS = {"torch": "import torch", "tf": "import tensorflow as tf"}


def check_rewrites(runner: CaseRunner, space: Space, cases: Sequence[Case]) -> None:
    """Run each in the source framework itself. One that differs is a fault of the spec."""
    backend, route = routes()[space.source]
    executor = Executor(runner.executor.pool, backend, route, runner.executor.timeout)
    original = CaseRunner(executor, runner.references, runner.options)
    for name in space.spec.rewrites:
        covered = [case for case in cases if space.covers(case.params, name)]
        verdicts = dataclasses.replace(original, rewrite=name, finished={}).verdicts(covered)
        for case, verdict in zip(covered, verdicts, strict=True):
            if verdict.failed and not original.verdict(case).failed:
                raise OracleError(
                    f"the rewrite {name!r} is not equivalent to the op in {route.name}: "
                    f"{verdict.message}\ncase: {case.params}"
                )


def try_rewrites(runner: CaseRunner, space: Space, failing: Sequence[Case]) -> list[Workaround]:
    found = []
    for name in space.spec.rewrites:
        distinct = {case.id: case for case in failing}.values()
        if cases := [case for case in distinct if space.covers(case.params, name)]:
            rewritten = CaseRunner(runner.executor, runner.references, runner.options, name)
            passed = sum(verdict.outcome == "pass" for verdict in rewritten.verdicts(cases))
            call = space.spec.call(space.source, name)
            assert call is not None
            source = specialise(call.function, space.source, cases[0]).source
            code = f"{IMPORTS[space.source]}\n\n{source}"
            found.append(Workaround(name, len(distinct), passed, code, _limits(call)))
    return sorted(found, key=lambda each: -each.passed)


def try_library(runner: CaseRunner, failing: Sequence[Case]) -> list[Workaround]:
    """The first of `failing` is the finding's own case."""
    route, verdict = runner.executor.route, runner.verdict(failing[0])
    # A converter's own precision is not in the graph that a rewrite is proved on.
    cases = [*{case.id: case for case in failing}.values()]
    if route.eager or verdict.outcome == "timeout" or any(x.precision != DEFAULT for x in cases):
        return []
    if any(map(callable, runner.executor.settings.values())):
        # What fails is the spec's own converter or pass.
        return []
    options, pairs = runner.options, [(case, runner.reference(case)) for case in cases]
    # A file has no spec that the worker could read the settings from.
    executor = dataclasses.replace(runner.executor, own={}, overrides=runner.executor.settings)
    library = LibraryWorkarounds(
        executor, route.source, runner.subject, pairs, options.fast, options.rewrites
    )
    return dataclasses.replace(library, searched=runner.searched).find(verdict)


def _limits(call: Call) -> str:
    """The rewrite's label, or else the test that says where it applies."""
    only = definition_of(call.only) if isinstance(call.only, FunctionType) else None
    if call.label or only is None:
        return call.label
    return "only when " + "; ".join(ast.unparse(line).removeprefix("return ") for line in only.body)
