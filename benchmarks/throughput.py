"""Cases per CPU-second: the oracle against a plain loop, on the same conv2d cases in one run.

Both are warm: imports and the first conversion are not counted. The oracle's time is that of
this process and all its workers, and includes generating, the reference and judging.
"""

import argparse
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import psutil

from oracle.backends import routes
from oracle.core import wire
from oracle.core.case import Case
from oracle.discovery import catalogue
from oracle.execute.options import Options
from oracle.findings import known_files
from oracle.runs.matrix import Engine
from oracle.runs.plan import SHAPES, Task

ROUTES = ("torch.onnx.ort", "torch.tvm", "torch.coreml", "tf.coreml")


def cpu_seconds() -> float:
    me = psutil.Process()
    return sum(sum(each.cpu_times()[:4]) for each in (me, *me.children(recursive=True)))


def oracle_run(task: Task, options: Options) -> tuple[float, int, list[Case]]:
    entries = catalogue.built_in()
    warm = Engine(replace(options, examples=3, seed=1), known_files.load(Path.cwd(), entries))
    try:
        warm.run(task)
        engine = Engine(options, warm.known)
        engine.pool = warm.pool
        started = cpu_seconds()
        result = engine.run(task)
        seconds = cpu_seconds() - started
    finally:
        warm.close()
    if result.cell.error:
        sys.exit(result.cell.error)
    cases = [wire.decode(result.cases[record.case], Case) for record in result.records]
    return seconds, result.cell.passed, cases


def plain_run(route: str, cases: list[Case]) -> tuple[float, int]:
    command = [sys.executable, str(Path(__file__).with_name("plain_loop.py")), route]
    done = subprocess.run(command, input=wire.encode(cases), capture_output=True, check=True)
    seconds, passed = done.stdout.split()[-2:]
    return float(seconds), int(passed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--routes", nargs="+", choices=ROUTES, default=ROUTES)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--cases", type=int, default=200)
    parser.add_argument("--every", type=int, default=1, help="give the plain loop every Nth case")
    arguments = parser.parse_args()
    entry = next(each for each in catalogue.built_in() if each.spec.name == "conv2d")
    print("| route | shapes | settings | plain, ms a case | oracle, ms a case | ratio | passed |")
    print("|---|---|---|---|---|---|---|")
    for shapes in arguments.shapes:
        for name in arguments.routes:
            task = Task(entry, *routes()[name], shapes, "float32")
            plain = None
            for fast in (False, True) if task.backend.hurry_note else (False,):
                options = Options(
                    examples=arguments.cases, replay=False, fast=fast, workarounds=False
                )
                seconds, passed, cases = oracle_run(task, options)
                sample = cases[:: arguments.every]
                plain = plain or plain_run(name, sample)
                theirs, ours = 1000 * plain[0] / len(sample), 1000 * seconds / len(cases)
                print(
                    f"| `{name}` | {shapes} | {'quick' if fast else 'default'} | {theirs:.0f} "
                    f"| {ours:.0f} | {theirs / ours:.1f}x "
                    f"| {plain[1]}/{len(sample)} and {passed}/{len(cases)} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
