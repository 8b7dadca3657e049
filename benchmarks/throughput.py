"""Cases per CPU-second: the oracle against a plain loop, on the same cases in one run.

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
OPS = (
    "relu,gelu,sigmoid,add,mul,clamp,where,sum,mean,cumsum,softmax,layer_norm,linear,matmul,"
    "conv2d,avg_pool2d,max_pool2d,reshape,permute,cat"
)


def cpu_seconds() -> float:
    me = psutil.Process()
    return sum(sum(each.cpu_times()[:4]) for each in (me, *me.children(recursive=True)))


def oracle_run(tasks: list[Task], options: Options) -> tuple[float, int, list[tuple[str, Case]]]:
    known = known_files.load(Path.cwd(), catalogue.built_in())
    warm, engine = (
        Engine(replace(options, examples=3, seed=options.seed + 1), known),
        Engine(options, known),
    )
    engine.pool = warm.pool
    try:
        warm.run(tasks[0])
        started = cpu_seconds()
        results = [*map(engine.run, tasks)]
        seconds = cpu_seconds() - started
    finally:
        warm.close()
    if error := next(filter(None, (result.cell.error for result in results)), ""):
        sys.exit(error)
    cases = [
        (result.cell.op, wire.decode(result.cases[record.case], Case))
        for result in results
        for record in result.records
    ]
    return seconds, sum(result.cell.passed for result in results), cases


def plain_run(route: str, cases: list[tuple[str, Case]]) -> tuple[float, int]:
    command = [sys.executable, str(Path(__file__).with_name("plain_loop.py")), route]
    done = subprocess.run(command, input=wire.encode(cases), capture_output=True, check=True)
    seconds, passed = done.stdout.split()[-2:]
    return float(seconds), int(passed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--routes", nargs="+", choices=ROUTES, default=ROUTES)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--ops", default=OPS, help="each must have one output")
    parser.add_argument("--cases", type=int, default=16, help="in each cell")
    parser.add_argument("--every", type=int, default=7, help="give the plain loop every Nth case")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    entries = {entry.spec.name: entry for entry in catalogue.built_in()}
    options = Options(arguments.seed, arguments.cases, replay=False, fast=True, workarounds=False)
    print("| route | plain, ms a case | oracle, ms a case | ratio | passed |")
    print("|---|---|---|---|---|")
    for name in arguments.routes:
        tasks = [
            Task(entries[op], *routes()[name], shapes, "float32")
            for op in arguments.ops.split(",")
            for shapes in arguments.shapes
        ]
        seconds, passed, cases = oracle_run(tasks, options)
        sample = cases[:: arguments.every]
        plain_seconds, plain_passed = plain_run(name, sample)
        theirs, ours = 1000 * plain_seconds / len(sample), 1000 * seconds / len(cases)
        print(
            f"| `{name}` | {theirs:.0f} | {ours:.0f} | {theirs / ours:.1f}x "
            f"| {plain_passed}/{len(sample)} and {passed}/{len(cases)} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
