"""Mend one model for some backends, and write what is to ship."""

import shutil
import tempfile
from collections.abc import Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from oracle.core.fix import RouteFix
from oracle.core.model import Captured, Piece
from oracle.core.precision import DEFAULT
from oracle.discovery.sources import Source
from oracle.errors import UsageError
from oracle.execute.executor import Executor
from oracle.execute.piece_runner import LoadedModel, PieceRunner
from oracle.execute.pool import Pool
from oracle.execute.rewriter import Rewriter
from oracle.findings.convert_script import convert_script
from oracle.findings.match import Matcher
from oracle.report import fix_folder, fix_text
from oracle.report.folder import check_folder
from oracle.runs import check_routes, plan
from oracle.runs.check import Check
from oracle.runs.check_routes import Target
from oracle.runs.fix_route import Mending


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


@dataclass
class Fix:
    # The model, and all that a check of it takes.
    check: Check
    output: Path
    # The user's own files of rewrites.
    own: Sequence[Source] = ()
    # The default of `Check.budget`.
    BUDGET = 600.0

    def run(self, folder: str, warm: Pool | None = None) -> FixResult:
        """`folder` is for temporary files."""
        check, result = self.check, FixResult(self.output)
        if check.against is not None or check.is_converted:
            raise UsageError("only a source model can be mended: pass that, without --against")
        wanted = check.wanted()
        check_folder(self.output, "--output")
        with nullcontext(warm) if warm else closing(Pool(check.commands)) as pool:
            if check.report:
                check.run(tempfile.mkdtemp(dir=folder), pool)
            check.input_plan.ships = True
            worker = LoadedModel(pool, [], folder, check.timeout)
            source = check.source(worker)
            is_program = source.file.lower().endswith(".pt2")
            usable = check_routes.for_module() if is_program else source.targets
            precision = check.input_plan.precision
            choice = check_routes.choose(usable, wanted, source.description, precision)
            chosen, result.notes = choice.targets, choice.left_out
            plan.require_installed([each.route.name for each in chosen], check.commands)
            for target in chosen:
                fix_folder.check_ours(self.output / target.name, check.file)
            original = check.open(worker, source, "", chosen).source
            try:
                for target in chosen:
                    for each in [target, *self._stand_ins(target, usable)]:
                        self._mend(each, target, worker, original, source.captured, result)
                        if result.routes[-1].verified:
                            break
            except KeyboardInterrupt:
                result.complete = False
                result.notes.append("interrupted: run it again for a whole result")
            pool.release()
        return result

    def _stand_ins(self, target: Target, usable: Sequence[Target]) -> list[Target]:
        """The backend's other routes, unless routes were named."""
        precision, elsewhere = (
            self.check.input_plan.precision,
            target.backend.name in self.check.commands,
        )
        return [
            each
            for each in (usable if self.check.routes is None else ())
            if each.backend is target.backend and each != target
            if precision in (DEFAULT, *each.route.lowers_to)
            if not plan.missing_modules(each.route, source_only=elsewhere)
        ]

    def _mend(
        self,
        target: Target,
        asked: Target,
        worker: LoadedModel,
        original: Piece,
        captured: Captured | None,
        result: FixResult,
    ) -> None:
        check, backend, folder = self.check, target.backend, self.output / target.name
        fix_folder.check_ours(folder, check.file)
        executor = Executor(worker.pool, backend, target.route, check.timeout)
        executor.overrides = dict(check.settings.get(backend.name, {}))
        ready = worker.pool.prepare(backend, target.route)
        runner = PieceRunner(worker, original, original.file, executor)
        rewriter = Rewriter(worker.pool, runner.framework, worker.folder, check.timeout, self.own)
        found = RouteFix(
            route=target.name,
            backend=backend.name,
            label=f"{ready.label} {ready.versions['version']}".strip(),
            precision=original.case.precision,
            instead_of=asked.name * (target != asked),
        )
        # First, so that a file of rewrites that cannot be loaded stops the run at once.
        rewriter.script([], False)
        matcher = Matcher(runner.framework, found.precision, check.project)

        def say(text: str) -> None:
            check.progress(f"{target.name}: {text}")

        mending = Mending(found, runner, rewriter, matcher, original, say)
        if captured and target.suffix not in ("", ".pt2"):
            mending.trace_first(captured, target.suffix)
        try:
            mending.run(check.budget)
        except KeyboardInterrupt:
            found.notes.append("interrupted: this is what had been done by then")
            result.complete = False
        mending.finish()
        scripts = {
            "fix.py": rewriter.script(mending.rounds, found.functional, original.file),
            "convert.py": convert_script(executor, original, mending.file, mending.experiment),
        }
        converted = Path(mending.converted) if found.verified else None
        if converted and mending.file != original.file and not (found.functional or mending.rounds):
            # The module's own trace is the source here, and its export is written all the same.
            shutil.copy(original.file, converted)
        result.folders[found.route] = fix_folder.write(
            folder, found, Path(mending.file), converted, scripts, check.file
        )
        result.routes.append(found)
        if not result.complete:
            raise KeyboardInterrupt
