"""Time and peak memory of whole pytest runs, and whether their verdicts agree.

    python benchmarks/scaling.py "--backends tvm" "" "-n 2" "--oracle-pack 1"

The first argument is common to all runs. Each of the others is one run, which is compared with
the first run.
"""

import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from oracle.report.store import read


class Measured(NamedTuple):
    seconds: float
    cpu_seconds: float
    # The peak over pytest and everything under it. Pages that they share count once (Linux).
    gigabytes: float
    status: int
    verdicts: dict[tuple[str, str], str]


def resident(process: psutil.Process, cpu: dict[int, float]) -> int:
    """It also notes in `cpu` how long each process has run."""
    total = 0
    with suppress(psutil.NoSuchProcess):
        for each in (process, *process.children(recursive=True)):
            total += each.memory_full_info().pss
            cpu[each.pid] = sum(each.cpu_times()[:2])
    return total


def measure(arguments: list[str]) -> Measured:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "pytest", *arguments, f"--oracle-report={folder}"]
        started, peak = time.monotonic(), 0
        cpu: dict[int, float] = {}
        process = psutil.Popen(command, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            peak = max(peak, resident(process, cpu))
            # Reading the memory maps takes a good part of a second of CPU.
            with suppress(psutil.TimeoutExpired):
                process.wait(10)
        seconds = time.monotonic() - started
        records = read(Path(folder), with_cases=True).records
    verdicts = {(cell, each.case): each.outcome for cell in records for each in records[cell]}
    return Measured(seconds, sum(cpu.values()), peak / 1e9, process.returncode, verdicts)


def main() -> None:
    common, *variants = sys.argv[1:]
    print("| run | cases | seconds | ratio | CPU s | peak GB | exit | shared cases that differ |")
    print("|---|---|---|---|---|---|---|---|")
    first = None
    for variant in variants:
        run = measure(shlex.split(f"{common} {variant}"))
        first = first or run
        shared = run.verdicts.keys() & first.verdicts.keys()
        differing = [key for key in shared if run.verdicts[key] != first.verdicts[key]]
        print(
            f"| `{variant or 'one process'}` | {len(run.verdicts)} | {run.seconds:.0f} "
            f"| {run.seconds / first.seconds:.2f} | {run.cpu_seconds:.0f} "
            f"| {run.gigabytes:.2f} | {run.status} "
            f"| {len(differing)} of {len(shared)} |",
            flush=True,
        )
        for key in differing:
            print(*key, first.verdicts[key], "to", run.verdicts[key], file=sys.stderr)


if __name__ == "__main__":
    main()
