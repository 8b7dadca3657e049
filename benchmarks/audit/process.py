"""The auditor's process, which is kept between files to save its imports."""

import json
import subprocess
import sys
from pathlib import Path

from .records import WRONG, Audit, Pair

ROOT = Path(__file__).parents[2]


class AuditorProcess:
    def __init__(self, log: Path) -> None:
        """`log` gets what the frameworks print."""
        self._log = log
        self._process: subprocess.Popen[str] | None = None

    def audit(self, pair: Pair, folder: Path) -> Audit:
        process = self._process = self._process or self._start()
        print(pair.to_json(), folder.absolute(), sep="\n", file=process.stdin, flush=True)
        if answer := process.stdout.readline():
            return Audit(**json.loads(answer))
        status = process.wait()
        self.close()
        return Audit(WRONG, [f"the process died with status {status}: see {self._log}"])

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._process = None

    def _start(self) -> "subprocess.Popen[str]":
        with self._log.open("a") as log:
            return subprocess.Popen(
                [sys.executable, "-m", "benchmarks.audit.auditor"],
                cwd=ROOT,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
