"""Mend one model for some backends, and write what is to ship."""

import dataclasses
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from oracle.core.fix import RouteFix
from oracle.core.model import Captured, InputPlan
from oracle.discovery.sources import Source
from oracle.errors import UsageError
from oracle.execute.pool import Pool
from oracle.execute.rewriter import Rewriter
from oracle.frameworks.formats import format_of
from oracle.report import fix_folder, fix_text
from oracle.report.folder import check_folder
from oracle.runs import check_routes, fix_generation, plan
from oracle.runs.check import CheckReport
from oracle.runs.check_lossy import LossyCheck
from oracle.runs.check_route import RouteCheck
from oracle.runs.check_routes import Target, Wanted
from oracle.runs.fix_files import write_parts, write_route
from oracle.runs.fix_route import RouteFixer
from oracle.runs.model_options import ModelOptions
from oracle.runs.open_model import OpenModel
from oracle.runs.source_file import pool_for, source_of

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
    check_folder(output, "--output")
    with pool_for(options, warm) as pool:
        run = FixRun(options, FixResult(output), folder, user_rewrites, pool)
        try:
            run.all_passes()
        except KeyboardInterrupt:
            if not run.checks:
                raise
            run.result.complete = run.report.matrix.complete = False
            run.result.notes.append("interrupted: run it again for a whole result")
        if options.report:
            run.report.finish(run.checks, pool)
    return run.result


@dataclass
class FixRun:
    options: ModelOptions
    result: FixResult
    folder: str
    user_rewrites: Sequence[Source]
    pool: Pool
    checks: list[RouteCheck] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.report = CheckReport(self.options)
        # By route, the records of a model's parts so far.
        self._parts: dict[str, list[RouteFix]] = defaultdict(list)

    def all_passes(self) -> None:
        """A model is captured once for each of its parts, and for each form of its state."""
        wanted, plan = self.options.wanted(), replace(self.options.input_plan, ships=True)
        keeps = [any(x.keeps_state for x in backend.routes) for backend in wanted.backends]
        waiting = [(replace(plan, lifts_state=not all(keeps)), list[Target]())]
        while waiting:
            plan, only = waiting.pop(0)
            waiting += self._pass(dataclasses.replace(self.options, input_plan=plan), wanted, only)

    def _pass(
        self, options: ModelOptions, wanted: Wanted, only: list[Target]
    ) -> list[tuple[InputPlan, list[Target]]]:
        """For all the chosen routes, or `only` these. It returns the passes that must follow."""
        folder, plan = tempfile.mkdtemp(dir=self.folder), options.input_plan
        with source_of(options, wanted, folder, self.pool) as source:
            form, captured = format_of(source.file), source.captured
            # A route that does not export can be given a program, as a module.
            usable = check_routes.for_module() if form.builder else source.targets
            choice = check_routes.choose(usable, wanted, source.description, plan.precision)
            self.result.notes += [] if only else choice.left_out
            for target in choice.targets:
                fix_folder.check_ours(self.result.output / target.name, options.file)
            rewriter = Rewriter(
                self.pool, form.framework, folder, options.timeout, self.user_rewrites
            )
            if self.user_rewrites:
                # First, so that a file that cannot be loaded stops the run at once.
                rewriter.script([], False)
            targets, parts = only or choice.targets, captured.later_parts if captured else []
            later = [(replace(plan, part=each), targets) for each in parts]
            if source.is_module and captured and any(x.own for x in captured.example.carried):
                keeping = [each for each in targets if each.route.keeps_state]
                targets = [each for each in targets if each not in keeping]
                later += [(replace(plan, lifts_state=False), keeping)] if keeping else []
            if targets:
                self._fix_routes(OpenModel(options, source), targets, usable, rewriter)
        return later

    def _fix_routes(
        self, model: OpenModel, targets: list[Target], usable: list[Target], rewriter: Rewriter
    ) -> None:
        checks, captured = model.open(targets), model.source.captured
        if any(isinstance(each, LossyCheck) for each in checks):
            raise UsageError("a quantised file cannot be mended: pass its source, with --precision")
        self.checks += checks
        for target, check in zip(targets, checks, strict=True):
            is_done = self._fix_route(check, "", rewriter, captured)
            # The parts of a model ship on one route.
            is_a_part = captured and captured.part
            for other in [] if is_a_part else _stand_ins(target, usable, model.options):
                if not is_done:
                    is_done = self._fix_route(model.check(other), target.name, rewriter, captured)

    def _fix_route(
        self, check: RouteCheck, instead_of: str, rewriter: Rewriter, captured: Captured | None
    ) -> bool:
        """Whether it is verified. It writes the route's folder, after Ctrl-C too."""
        options, route, part = check.options, check.runner.name, captured.part if captured else ""
        folder, is_interrupted = self.result.output / route, False
        fix_folder.check_ours(folder, options.file)
        fixer = RouteFixer(check, rewriter, instead_of)
        try:
            fixer.run(explains=bool(options.report) and not instead_of)
        except KeyboardInterrupt:
            fixer.notes.append("interrupted: this is what had been done by then")
            is_interrupted = True
        # Until all parts are verified, none may replace an earlier result.
        staged = Path(self.folder, "parts", route)
        record, written = write_route(
            fixer, check, rewriter, staged / part if part else folder, captured
        )
        if part and captured:
            self._parts[route].append(replace(record, part=part))
            if not (captured.later_parts or is_interrupted):
                whole = fix_generation.joined(self._parts[route])
                record, written = write_parts(folder, staged, whole, check, captured.generation)
        if not part or record.parts:
            self.result.folders[route] = written
            self.result.routes.append(record)
        if is_interrupted:
            raise KeyboardInterrupt
        return record.verified


def _stand_ins(target: Target, usable: Sequence[Target], options: ModelOptions) -> list[Target]:
    """The backend's other routes, unless routes were named."""
    is_elsewhere = target.backend.name in options.commands
    return [
        each
        for each in (usable if options.routes is None else ())
        if each.backend is target.backend and each != target and check_routes.is_usual(each)
        if each.route.can_ship(options.input_plan.precision)
        if not plan.missing_modules(each.route, source_only=is_elsewhere)
    ]
