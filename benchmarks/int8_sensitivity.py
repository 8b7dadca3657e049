"""Measure the int8 judge: the planted faults that it catches, and its alarms on correct runtimes.

Each variant in `faulty_int8/` goes through the engine and its workers as a backend would, with the
quick profile's generated cases. Exits with 1 if a target is missed.
"""

import argparse
import os
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from oracle.core.cell import Cell
from oracle.discovery.catalogue import Entry, built_in
from oracle.execute.options import Options
from oracle.runs.matrix import Engine
from oracle.runs.plan import Task

# Both this process and the workers find the backend by the entry point in this folder.
FOLDER = str(Path(__file__).resolve().with_name("faulty_int8"))
sys.path.insert(0, FOLDER)
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [FOLDER, os.getenv("PYTHONPATH")]))

from int8_imitations.backend import BACKEND, ROUTES  # noqa: E402
from int8_imitations.variants import CORRECT, CORRECT_OPS, FAULTY  # noqa: E402

# The share of seeds on which each fault must be caught.
TARGET = 0.9


@dataclass
class Results:
    # fault -> for each seed, whether a finding blamed the right side: a kernel or the quantiser
    caught: dict[str, list[bool]] = field(default_factory=lambda: defaultdict(list))
    # Of the correct variants.
    cases: Counter[str] = field(default_factory=Counter)
    alarms: list[str] = field(default_factory=list)
    worst: float = 0.0


def measure(seeds: Sequence[int], variants: Collection[object], ops: Collection[str]) -> Results:
    """`ops` are those on which the correct variants run."""
    results, entries = Results(), {entry.spec.name: entry for entry in built_in()}
    # With no time to spend, the engine neither shrinks nor explains a finding.
    engine = Engine(Options(replay=False, budget=0))
    try:
        for seed in seeds:
            engine.options = replace(engine.options, seed=seed)
            for op in CORRECT_OPS:
                for fault in (each for each in variants if FAULTY.get(each) == op):
                    side = "kernel" if isinstance(fault, type) else "unfair"
                    findings = _run(engine, entries[op], fault).findings
                    caught = any(each.signature.startswith(side) for each in findings)
                    results.caught[fault.__name__].append(caught)
                for variant in (each for each in CORRECT if each in variants and op in ops):
                    cell = _run(engine, entries[op], variant)
                    results.cases.update(passed=cell.passed, unverified=cell.unverified)
                    # ONNX Runtime refuses some graphs in float, before any variant gets them.
                    refused = [each for each in cell.findings if each.stage == "quantise"]
                    results.cases.update(refused=(count := sum(each.count for each in refused)))
                    results.cases.update(alarms=cell.cases - cell.passed - cell.unverified - count)
                    results.worst = max(results.worst, cell.worst)
                    results.alarms += [
                        f"{cell.name}, seed {seed}: {each.message} {each.case.params}"
                        for each in cell.findings
                        if each not in refused
                    ]
            print(f"seed {seed} done", file=sys.stderr)
    finally:
        engine.close()
    return results


def _run(engine: Engine, entry: Entry, variant: object) -> Cell:
    route = ROUTES[variant].in_precision("int8")
    cell = engine.run(Task(entry, BACKEND, route, "static", "int8")).cell
    if cell.status == "broken":
        raise RuntimeError(f"{cell.name}: {cell.error}")
    return cell


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=200)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--match", default="", help="only the variants whose names match this")
    parser.add_argument("--ops", default=",".join(CORRECT_OPS), help="for the correct variants")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    variants = [each for each in ROUTES if re.search(arguments.match, each.__name__)]
    results = measure(seeds, variants, arguments.ops.split(","))
    for name, caught in results.caught.items():
        print(f"{name:<28} caught on {sum(caught)} of {len(caught)} seeds")
    print(f"correct variants: {dict(results.cases)}; worst share of a bound {results.worst:.2f}")
    print(*results.alarms, sep="\n")
    missed = any(sum(each) < TARGET * len(each) for each in results.caught.values())
    return int(missed or bool(results.alarms))


if __name__ == "__main__":
    sys.exit(main())
