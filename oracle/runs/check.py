"""Check one model on some backends."""

import datetime
import functools
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from oracle.core.precision import DEFAULT
from oracle.errors import UsageError
from oracle.execute.pool import Pool
from oracle.frameworks.formats import format_of
from oracle.report import model_page
from oracle.report.folder import check_writable
from oracle.report.records import Matrix
from oracle.report.store import Report
from oracle.report.write import write
from oracle.runs import check_routes, plan
from oracle.runs.check_lossy import LossyCheck
from oracle.runs.check_route import RouteCheck
from oracle.runs.check_routes import Target, Wanted
from oracle.runs.model_options import ModelOptions
from oracle.runs.open_model import OpenModel
from oracle.runs.source_file import SourceFile, pool_for, source_of

INTERRUPTED = "interrupted: this is what had been found by then"


def check(options: ModelOptions, folder: str, warm: Pool | None = None) -> Matrix:
    """`folder` is for temporary files. After Ctrl-C, the matrix is not `complete`."""
    wanted, report, checks = options.wanted(), CheckReport(options), list[RouteCheck]()
    with pool_for(options, warm) as pool:
        parts = [""]
        try:
            while parts:
                own = replace(
                    options, input_plan=structs.replace(options.input_plan, part=parts[0])
                )
                with source_of(own, wanted, tempfile.mkdtemp(dir=folder), pool) as source:
                    parts = source.captured.later_parts if source.captured else []
                    chosen, report.matrix.notes = _choose(source, wanted)
                    _check_part(OpenModel(own, source), chosen, checks)
        except KeyboardInterrupt:
            if not checks:
                raise
            report.matrix.complete = False
        return report.finish(checks, pool)


def _check_part(model: OpenModel, chosen: Sequence[Target], checks: list[RouteCheck]) -> None:
    """Each check is added to `checks` before its work, so that Ctrl-C loses none."""
    first = len(checks)
    checks += model.open(chosen)
    # Every verdict comes before the first search, which may be long.
    failed = [each for each in checks[first:] if each.judge().failed]
    if model.source.converted and failed and not isinstance(failed[0], LossyCheck):
        checks += _convert_again(failed[0], model)
    precision = model.source.plan.precision
    for place, each in enumerate(checks[first:] if model.is_to_be_lowered else [], first):
        if each.verdict and each.verdict.outcome == "pass":
            checks[place] = LossyCheck.after(each, each.output, "")
            checks[place].judge()
        else:
            each.cell.notes.append(
                f"it must be right in float32 before it is lowered to {precision}"
            )
    for each in checks[first:]:
        each.explain()


class CheckReport:
    """The report on a model as it is. `oracle fix` writes it too, if it is asked to."""

    def __init__(self, options: ModelOptions) -> None:
        if options.report:
            check_writable(options.report, "--report")
        now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        self.matrix = Matrix(seed=0, profile="check", complete=True, started=now, cells=[])
        self._options, self._started = options, time.monotonic()

    def finish(self, checks: Sequence[RouteCheck], pool: Pool) -> Matrix:
        matrix, report = self.matrix, Report(self.matrix, log=b"".join(pool.printed))
        if not matrix.complete:
            matrix.notes.append(INTERRUPTED)
        for each in checks:
            if each.verdict is None:
                matrix.missing.append(each.cell.name)
                matrix.notes.append(f"not checked: {each.cell.route} had not finished")
                continue
            result, described = each.result()
            report.add(result)
            report.attachments |= {x.finding.repro: x.beside for x in described}
        matrix.seconds = round(time.monotonic() - self._started, 1)
        if self._options.report:
            layers = {each.cell.route: each.layers for each in checks}
            page = functools.partial(model_page.page, self._options.name, layers)
            write(report, self._options.report, page)
        return matrix


def _choose(source: SourceFile, wanted: Wanted) -> tuple[list[Target], list[str]]:
    """The routes, and notes on what is left out."""
    usable, what, precision = source.targets, source.description, source.plan.precision
    if source.converted:
        # The file's own precision is settled, so any route will do.
        form = format_of(source.converted)
        usable, what, precision = check_routes.for_file(form), form.description, DEFAULT
    chosen, untried, left_out = check_routes.choose(usable, wanted, what, precision)
    notes = [
        f"{backend.name}'s own default is {usual}: for that, pass --precision {usual}"
        for backend in {each.backend.name: each.backend for each in chosen}.values()
        if (usual := backend.usual_precision) not in (DEFAULT, precision) and not source.converted
    ]
    if untried:
        notes.append(f"not tried: {', '.join(untried)}. For those, pass --routes all")
    return chosen, notes + left_out


def _convert_again(failed: RouteCheck, model: OpenModel) -> list[RouteCheck]:
    """A fresh conversion tells a stale file from a fault of the converter, and has pieces."""
    source, wanted = model.source, Wanted([failed.runner.executor.backend])
    try:
        (target,) = check_routes.choose(source.targets, wanted, "", DEFAULT).targets
        plan.require_installed([target.route.name], model.options.commands)
    except UsageError:
        return []
    if target.name == failed.cell.route:
        return []
    fresh, start = model.check(target), f"a fresh conversion, on {target.name},"
    if fresh.judge().outcome != "pass":
        failed.cell.notes.append(f"{start} does not pass either")
        return [fresh]
    failed.cell.notes.append(f"{start} passes: the file is stale, or was converted in another way")
    return []
