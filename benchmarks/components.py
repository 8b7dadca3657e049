"""Find the component of each known cause by experiment, and compare it with the recorded one.

One finding of each cause is run: the first that still shows, float32 before float16.
"""

import argparse
import functools
import random
from collections import Counter, defaultdict
from pathlib import Path

from oracle.backends import routes
from oracle.core.finding import UNDECIDED
from oracle.discovery import catalogue
from oracle.execute.options import Options
from oracle.findings import known_files
from oracle.findings.component import attribute
from oracle.findings.describe import finding_of
from oracle.generate.space import Space
from oracle.runs.matrix import Engine
from oracle.runs.plan import Task


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, help="how many causes (default: all)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("causes", nargs="*", help="ids, in place of a sample")
    arguments = parser.parse_args()
    entries = {entry.spec.name: entry for entry in catalogue.built_in()}
    by_cause = defaultdict(list)
    for known in known_files.load(Path.cwd(), list(entries.values())):
        by_cause[known.of_cause.id].append(known)
    shuffled = random.Random(arguments.seed).sample(sorted(by_cause), len(by_cause))
    engine, counts = Engine(Options(workarounds=False)), Counter[str]()
    for name in arguments.causes or shuffled:
        for known in sorted(
            by_cause[name], key=lambda each: each.params.get("precision") == "float16"
        ):
            entry, (backend, route) = entries[known.op], routes()[known.route]
            case = known.case(
                Space(
                    entry.spec, route.source, False, known.precision, route.schemes(known.precision)
                )
            )
            runner = engine.runner(Task(entry, backend, route, case.shapes, case.precision))
            verdict = runner.verdict(case, alone=True)
            if verdict.outcome == known.kind and known.error in verdict.signature:
                break
        else:
            print(f"not seen | {name}", flush=True)
            continue
        finding = finding_of(case, verdict, "", "")
        attribute(finding, runner.executor, verdict, functools.partial(runner.again, case))
        recorded = known.of_cause.component
        word = "same" if finding.component == recorded else "differs"
        counts[word := UNDECIDED if finding.component == UNDECIDED else word] += 1
        found = f"{finding.component} {finding.part}".strip()
        about = f"{known.op} on {known.route}: {verdict.message.splitlines()[0][:120]}"
        print(word, name, found, about, *finding.experiments, sep=" | ", flush=True)
        if counts.total() == arguments.sample:
            break
    engine.close()
    print(dict(counts))


if __name__ == "__main__":
    main()
