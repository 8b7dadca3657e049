"""Runs `oracle fix` on a pair, and hands the file that it verifies to the auditor."""

import dataclasses
import json
import os
import shutil
import tempfile
import time
from pathlib import Path

from oracle.core.fix import RouteFix
from oracle.core.model import InputPlan
from oracle.errors import OracleError, UsageError
from oracle.execute.pool import Pool
from oracle.runs.check_options import parse_dynamic
from oracle.runs.fix import BUDGET, fix
from oracle.runs.model_options import ModelOptions

from .process import AuditorProcess
from .records import Pair, Result


class Driver:
    """One pool of workers and one auditor serve all pairs, since imports cost more than most."""

    def __init__(self, output: Path, budget: float = BUDGET) -> None:
        output.mkdir(parents=True, exist_ok=True)
        self._output, self._budget = output, budget
        self.pool = Pool({})
        self.auditor = AuditorProcess(output / f"auditor-{os.getpid()}.log")

    def folder(self, pair: Pair) -> Path:
        return self._output / pair.name / pair.route

    def run(self, pair: Pair) -> Result:
        result, folder = Result(pair.name, pair.route), self.folder(pair)
        # `oracle fix` would keep an earlier verified file, which says nothing about this run.
        shutil.rmtree(folder, ignore_errors=True)
        started = time.monotonic()
        try:
            fixed = self._fix(pair)
        except (UsageError, OracleError) as error:
            result.before = result.problem = f"not run: {error}"
        else:
            result.before, result.problem = fixed.before, fixed.problem
            result.changes = changes_of(fixed)
        result.fix_seconds = round(time.monotonic() - started, 1)

        report = folder / "report.json"
        if report.exists() and json.loads(report.read_text())["verified"]:
            started = time.monotonic()
            result.audit = self.auditor.audit(pair, folder)
            result.audit_seconds = round(time.monotonic() - started, 1)
        elif len(pair.dynamic) > 1:
            result.batch_only = self.run(dataclasses.replace(pair, dynamic=pair.dynamic[:1]))
        return result

    def close(self) -> None:
        self.auditor.close()
        self.pool.close()

    def _fix(self, pair: Pair) -> RouteFix:
        # Only a framework that is already imported gets seeded.
        self.pool.model("torch" if pair.route.startswith("torch.") else "keras")
        plan = InputPlan(dynamic=parse_dynamic([axis.option for axis in pair.dynamic]))
        options = ModelOptions(
            f"{pair.file}:{pair.name}", None, pair.route, plan, budget=self._budget
        )
        with tempfile.TemporaryDirectory() as temporary:
            result = fix(options, self._output / pair.name, temporary, warm=self.pool)
        if not result.complete:
            raise KeyboardInterrupt
        return result.routes[0]


def changes_of(fixed: RouteFix) -> list[str]:
    rewrites = [f"{x.changes[0].op}: {each.rewrite}" for x in fixed.mended for each in x.changes]
    changes = list(dict.fromkeys([*rewrites, *fixed.settings]))
    if fixed.before and fixed.verified and not changes:
        return ["its functional form"]
    return changes
