"""Measure the judge: how many deliberate faults it catches, and how often it blames correct code.

Every imitation in `faulty/` goes through the engine and its workers as a backend would, with the
quick profile's generated cases and torch as the reference. Exits with 1 if a target is missed.
"""

import argparse
import json
import os
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from oracle.core.cell import CellResult
from oracle.discovery.catalogue import Entry, built_in
from oracle.execute.options import Options
from oracle.route import Route
from oracle.runs.matrix import Engine
from oracle.runs.plan import SHAPES, Task

# Both this process and the workers find the backend by the entry point in this folder.
FOLDER = str(Path(__file__).resolve().with_name("faulty"))
sys.path.insert(0, FOLDER)
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [FOLDER, os.getenv("PYTHONPATH")]))

from imitations.backend import BACKEND, CORRECT, FAULTY, TORCH_IS_WRONG  # noqa: E402

# The share of seeds on which each fault must be caught.
TARGET = 0.9


@dataclass
class Tally:
    """The verdicts on correct imitations in one precision."""

    passed: int = 0
    # reason -> cases
    unverified: dict[str, int] = field(default_factory=dict)
    # Cases that were not judged, since torch's own result is wrong.
    left_out: int = 0
    alarms: int = 0
    # The largest error as a share of its bound, for each op.
    worst: dict[str, float] = field(default_factory=dict)
    messages: list[str] = field(default_factory=list)

    def add(self, result: CellResult, seed: int) -> None:
        cell = result.cell
        notes = [note.split(" unverified: ") for note in cell.notes if " unverified: " in note]
        reasons = Counter({why: int(count) for count, why in notes})
        reasons["other reasons"] = cell.unverified - reasons.total()
        self.left_out += reasons.pop(TORCH_IS_WRONG, 0)
        self.unverified = dict(reasons + Counter(self.unverified))
        self.passed += cell.passed
        self.alarms += cell.cases - cell.passed - cell.unverified
        self.worst[cell.op] = max(self.worst.get(cell.op, 0.0), cell.worst)
        self.messages += [
            f"{cell.route}, seed {seed}: {each.message} {each.case.params}"
            for each in cell.findings
        ]


@dataclass
class Results:
    seeds: list[int]
    # fault -> for each seed, how many cases failed in the first cell that had a finding
    faults: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    correct: dict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))

    @property
    def missed(self) -> list[str]:
        least = TARGET * len(self.seeds)
        return [name for name, counts in self.faults.items() if sum(map(bool, counts)) < least]


def measure(seeds: Sequence[int], dtypes: Sequence[str], routes: Collection[Route]) -> Results:
    results = Results(list(seeds))
    entries = [entry for entry in built_in() if entry.spec.name in FAULTY]
    # With no time to spend, the engine neither shrinks nor explains a finding.
    engine = Engine(Options(replay=False, budget=0))
    try:
        for seed in seeds:
            engine.options = replace(engine.options, seed=seed)
            for entry in entries:
                for route in (each for each in FAULTY[entry.spec.name] if each in routes):
                    results.faults[route.name].append(_failures(engine, entry, route))
                for route in (each for each in CORRECT[entry.spec.name] if each in routes):
                    for task in (Task(entry, BACKEND, route, s, d) for d in dtypes for s in SHAPES):
                        results.correct[task.dtype].add(_run(engine, task), seed)
            print(f"seed {seed} done", file=sys.stderr)
    finally:
        engine.close()
    return results


def _failures(engine: Engine, entry: Entry, route: Route) -> int:
    for shapes in SHAPES:
        findings = _run(engine, Task(entry, BACKEND, route, shapes, "float32")).cell.findings
        if findings:
            return sum(finding.count for finding in findings)
    return 0


def _run(engine: Engine, task: Task) -> CellResult:
    result = engine.run(task)
    # An imitation that raises would count as caught, without the judge having seen anything.
    loud = [each.message for each in result.cell.findings if each.kind not in ("value", "shape")]
    if result.cell.status == "broken" or loud:
        raise RuntimeError(f"{task.name}: {result.cell.error or loud}")
    return result


def show(results: Results) -> None:
    total = len(results.seeds)
    for name, counts in results.faults.items():
        caught = f"{sum(map(bool, counts))}/{total}"
        print(f"{name:44} caught {caught:>5}, by {sum(counts) / total:4.1f} cases on average")
    if results.faults:
        met = len(results.faults) - len(results.missed)
        print(f"{met} of {len(results.faults)} faults were caught on {TARGET:.0%} of {total} seeds")
    for dtype, tally in results.correct.items():
        unverified = sum(tally.unverified.values())
        print(
            f"{dtype}: {tally.alarms} alarms in {tally.passed + unverified + tally.alarms} "
            f"correct cases; {unverified} unverified; {tally.left_out} more left out; "
            f"worst share of the bound {tally.worst}",
            *(f"{count} unverified: {why}" for why, count in tally.unverified.items()),
            *tally.messages,
            sep="\n  ",
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10, help="how many seeds")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", choices=("faults", "correct"))
    parser.add_argument("--match", default="", help="a regular expression for imitations' names")
    parser.add_argument("--dtypes", default="float32,float16", help="for the correct imitations")
    parser.add_argument("--json", type=Path, help="also write the results to this file")
    args = parser.parse_args()
    parts = {"faults": [FAULTY], "correct": [CORRECT], None: [FAULTY, CORRECT]}[args.only]
    offered = [route for part in parts for routes in part.values() for route in routes]
    routes = [route for route in offered if re.search(args.match, route.name)]
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    if not (routes and seeds):
        parser.error("these options leave nothing to run")
    results = measure(seeds, args.dtypes.split(","), routes)
    show(results)
    if args.json:
        args.json.write_text(json.dumps(vars(results), default=asdict, indent=1))
    return int(bool(results.missed) or any(tally.alarms for tally in results.correct.values()))


if __name__ == "__main__":
    sys.exit(main())
