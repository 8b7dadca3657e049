"""Mend one model for some backends, and write what is to ship."""

import dataclasses
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from oracle.core.fix import RouteFix
from oracle.core.precision import DEFAULT
from oracle.discovery.sources import Source
from oracle.errors import UsageError
from oracle.execute.pool import Pool
from oracle.execute.rewriter import Rewriter
from oracle.findings.convert_script import convert_script
from oracle.findings.run_script import RunScript
from oracle.frameworks.formats import format_of
from oracle.report import fix_folder, fix_text
from oracle.report.folder import check_folder
from oracle.runs import check_routes, plan
from oracle.runs.check import CheckReport
from oracle.runs.check_route import RouteCheck
from oracle.runs.check_routes import Target
from oracle.runs.fix_route import RouteFixer
from oracle.runs.model_options import ModelOptions
from oracle.runs.open_model import OpenModel
from oracle.runs.source_file import source_of

# The default of `ModelOptions.budget` here, since a search must also find remedies.
BUDGET = 600.0


@dataclass
class FixResult:
    output: Path
    routes: list[RouteFix] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # False after Ctrl-C.
    complete: bool = True
    # By route, the folder that its result went to.
    folders: dict[str, Path] = field(default_factory=dict)

    @property
    def verified(self) -> bool:
        """Whether every route that was asked for has a verified file, or one in its place."""
        done = {each.instead_of or each.route for each in self.routes if each.verified}
        return self.complete and all(
            (each.instead_of or each.route) in done for each in self.routes
        )

    def __bool__(self) -> bool:
        return self.verified

    def __str__(self) -> str:
        lines: list[str] = []
        for each in self.routes:
            usual, folder = self.output / each.route, self.folders[each.route]
            lines += [*fix_text.route_lines(each), f"  in {folder}"]
            if folder != usual:
                lines.append(f"  the verified result of an earlier run is unchanged, in {usual}")
        return "\n".join([*lines, *self.notes])


def fix(
    options: ModelOptions,
    output: Path,
    folder: str,
    user_rewrites: Sequence[Source] = (),
    warm: Pool | None = None,
) -> FixResult:
    """`folder` is for temporary files."""
    if options.against is not None or options.is_converted:
        raise UsageError("only a source model can be mended: pass that, without --against")
    options = dataclasses.replace(options, input_plan=replace(options.input_plan, ships=True))
    wanted, result = options.wanted(), FixResult(output)
    check_folder(output, "--output")
    report = CheckReport(options)
    with source_of(options, wanted, folder, warm) as source:
        form, pool = format_of(source.file), source.worker.pool
        # A route that does not export can be given a program, as a module.
        usable = check_routes.for_module() if form.builder else source.targets
        choice = check_routes.choose(usable, wanted, source.description, source.plan.precision)
        result.notes = choice.left_out
        for target in choice.targets:
            fix_folder.check_ours(output / target.name, options.file)
        rewriter = Rewriter(pool, form.framework, folder, options.timeout, user_rewrites)
        if user_rewrites:
            # First, so that a file that cannot be loaded stops the run at once.
            rewriter.script([], False)
        model = OpenModel(options, source)
        checks = model.open(choice.targets)
        try:
            for target, check in zip(choice.targets, checks, strict=True):
                _fix_route(check, "", rewriter, result)
                for other in _stand_ins(target, usable, options):
                    if not result.routes[-1].verified:
                        _fix_route(model.check(other), target.name, rewriter, result)
        except KeyboardInterrupt:
            result.complete = report.matrix.complete = False
            result.notes.append("interrupted: run it again for a whole result")
        if options.report:
            report.finish(checks, pool)
    return result


def _stand_ins(target: Target, usable: Sequence[Target], options: ModelOptions) -> list[Target]:
    """The backend's other routes, unless routes were named."""
    is_elsewhere = target.backend.name in options.commands
    return [
        each
        for each in (usable if options.routes is None else ())
        if each.backend is target.backend and each != target
        if options.input_plan.precision in (DEFAULT, *each.route.lowers_to)
        if not plan.missing_modules(each.route, source_only=is_elsewhere)
    ]


def _fix_route(check: RouteCheck, instead_of: str, rewriter: Rewriter, result: FixResult) -> None:
    """It writes the route's folder, after Ctrl-C too."""
    options, folder, is_interrupted = check.options, result.output / check.runner.name, False
    fix_folder.check_ours(folder, options.file)
    fixer = RouteFixer(check, rewriter, instead_of)
    try:
        fixer.run(explains=bool(options.report) and not instead_of)
    except KeyboardInterrupt:
        fixer.notes.append("interrupted: this is what had been done by then")
        is_interrupted = True
    record, last = fixer.finish()
    original, executor = check.runner.source, last.on(check.runner).executor
    scripts = {}
    if not fixer.is_refused:
        scripts["fix.py"] = rewriter.script([*last.rounds], last.functional, last.reached)
        scripts["convert.py"] = convert_script(executor, original, last.file)
    # An edit with which the export differs from the model is nothing to apply.
    if check.captured and check.captured.diff and (record.verified or not original.mismatch):
        scripts["source.diff"] = check.captured.diff
    if record.verified and fixer.ports:
        script = RunScript(check.calling, original, fixer.ports)
        record.inputs, record.outputs, record.state = script.places()
        if executor.backend.open_file:
            scripts["run.py"] = script.text(executor.backend)
    converted = Path(fixer.converted) if record.verified else None
    if converted and last.file != original.file and not (last.functional or last.rounds):
        # The module's own trace is the source here, and its export is written all the same.
        shutil.copy(original.file, converted)
    source = None if fixer.is_refused else Path(last.file)
    if source and not converted and format_of(last.file).framework != rewriter.source:
        # An exporter's own product is a converted file, and one that is not verified never ships.
        source = Path(original.file)
    written = fix_folder.write(folder, record, source, converted, scripts, options.file)
    result.folders[record.route] = written
    result.routes.append(record)
    if is_interrupted:
        raise KeyboardInterrupt
