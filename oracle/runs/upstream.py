"""For each cause of a report, write what its project needs: an issue, a repro and a test."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from oracle.codegen.calls import specialise
from oracle.core.cause import Cause
from oracle.core.finding import Finding
from oracle.execute.case_runner import CaseRunner
from oracle.execute.process import STARTUP_SECONDS, answered
from oracle.findings.verify import why_unconfirmed
from oracle.report.folder import replace_all
from oracle.runs import plan
from oracle.runs.matrix import Engine
from oracle.runs.plan import Task
from oracle.runs.stored_cells import StoredCells
from oracle.stages.onnx_files import ONNX_FILE
from oracle.upstream.failure import Failure, Test
from oracle.upstream.forms import FORMS
from oracle.upstream.issue import issue, untitled
from oracle.worker import messages

# The findings of one cause that are tried, until one gives a test that fails.
TRIES = 2
# coremltools' helper reads the name of the test that pytest is running.
CALLER = """import os, runpy
os.environ["PYTEST_CURRENT_TEST"] = "test.py::Test::test (call)"
eval({call!r}, runpy.run_path({file!r}))
"""


class Written(NamedTuple):
    cause: Cause
    folder: Path
    # What became of its test, in a few words.
    test: str


def write_causes(cells: StoredCells, names: str | None, output: Path) -> Iterator[Written]:
    """`names` are causes' ids or components. None is for all."""
    shown: dict[str, list[tuple[Task, Finding]]] = {}
    for task in cells.tasks:
        for finding in (each for each in cells.cell(task).findings if each.repro):
            shown.setdefault(finding.cause, []).append((task, finding))
    causes = [each for each in cells.report.matrix.causes if each.id in shown]
    if names is not None:
        valid = {x.component: [y for y in causes if y.component == x.component] for x in causes}
        groups = plan.named("cause", names, valid | {each.id: [each] for each in causes})
        causes = [each for each in causes if any(each in group for group in groups)]
    with cells.store() as store, cells.engine(store) as engine:
        for cause in causes:
            folder = output / re.sub(r"[^\w-]", "-", cause.id, flags=re.ASCII)
            if folder.exists():
                yield Written(cause, folder, "left as it is, since that folder exists")
            else:
                yield _write(cells, engine, cause, shown[cause.id], folder)


def _write(
    cells: StoredCells,
    engine: Engine,
    cause: Cause,
    findings: Sequence[tuple[Task, Finding]],
    folder: Path,
) -> Written:
    def rank(pair: tuple[Task, Finding]) -> tuple[object, ...]:
        task, finding = pair
        plain = task.shapes, task.dtype
        size = cells.report.case(finding.case.id).elements
        return not finding.ordinary, not finding.silent, plain != ("static", "float32"), size

    ranked = sorted(findings, key=rank)
    name = f"test_{folder.name.removeprefix(f'{cause.component}-').replace('-', '_')}"
    (task, finding), test, status = ranked[0], None, "its project has no form of test here"
    for other, own in [x for x in ranked if (cause.component, x[0].route.name) in FORMS][:TRIES]:
        test, status = _tried(cells, engine.runner(other), cause, own, name)
        if test:
            task, finding = other, own
            break
    script, test_file = cells.report.scripts.get(finding.repro, ""), f"{name}.py" if test else ""
    text = issue(cells.report.matrix, cause, cells.cell(task), finding, script, test_file)
    files = {"issue.md": text.encode(), "repro.py": untitled(script).encode()}
    files |= {
        f"repro{end}": x for end, x in cells.report.attachments.get(finding.repro, {}).items()
    }
    replace_all(folder, files | ({test_file: test.text.encode()} if test else {}))
    return Written(cause, folder, status)


def _tried(
    cells: StoredCells, runner: CaseRunner, cause: Cause, finding: Finding, name: str
) -> tuple[Test | None, str]:
    """A test is kept only if it fails for the finding's reason, or cannot be tried here."""
    route, case = runner.executor.route, cells.report.case(finding.case.id)
    plan.require_installed([route.name], ())
    verdict, call = runner.verdict(case, alone=True), runner.spec.call(route.source)
    if verdict.outcome != finding.kind or call is None:
        return None, "no test, since its case no longer fails in that way"

    def onnx_text() -> str:
        product = runner.product([case], route.kept_counts[-1])
        if not (product and product.files):
            return ""
        request = messages.OnnxText(product.files[ONNX_FILE.file])
        return answered(
            runner.executor.pool.rewriter("onnx").request(request, STARTUP_SECONDS)
        ).text

    op = specialise(call.function, route.source, case).source
    failure = Failure(name, route.name, case, verdict, runner.reference(case), op, onnx_text)
    is_plain = case.precision in ("float32", "float16") and not runner.executor.settings
    test = FORMS[cause.component, route.name](failure) if is_plain else None
    if test is None:
        return None, "no test, since that project's form cannot express its case"
    if test.needs:
        return test, f"its test was not run: {test.needs}"
    with tempfile.TemporaryDirectory(prefix="oracle-") as folder:
        (file := Path(folder, f"{name}.py")).write_text(test.text, "utf-8")
        (caller := Path(folder, "call.py")).write_text(
            CALLER.format(call=test.call, file=str(file))
        )
        why = why_unconfirmed(caller, finding, is_a_test=True)
    return (None, f"no test, since {why}") if why else (test, "its test fails for that reason")
