"""The share of known ordinary findings for which a search finds a workaround that passes.

    python benchmarks/workarounds.py ROUTE ... [--ops a,b] [--sample N]

A finding counts if its own case is an ordinary one in float32, and fails here.
"""

import argparse
import random
from collections import Counter
from contextlib import closing

from oracle.backends import routes
from oracle.core.precision import DEFAULT
from oracle.execute.options import Options
from oracle.findings.match import Matcher
from oracle.findings.workarounds import try_library, try_rewrites
from oracle.generate.space import Space
from oracle.runs.matrix import Engine
from oracle.runs.plan import Task


def main(names: list[str], ops: list[str], sample: int | None) -> None:
    matcher, counts = Matcher("torch", DEFAULT, None), Counter[tuple[str, str]]()
    entries = {each.spec.name: each for each in matcher.entries if not each.spec.missing}
    with closing(Engine(Options(fast=True), [], None)) as engine:
        for name in names:
            own = [x for x in matcher.known if (x.route, x.precision) == (name, DEFAULT)]
            own = [x for x in own if x.op in (ops or entries)]
            for known in random.Random(0).sample(own, min(sample, len(own))) if sample else own:
                backend, route = routes()[name]
                case = known.case(space := Space(entries[known.op].spec, route.source))
                runner = engine.runner(
                    Task(entries[known.op], backend, route, case.shapes, DEFAULT)
                )
                if runner.edge(case) or not runner.verdict(case).failed:
                    continue
                tried = try_rewrites(runner, space, [case]) + try_library(runner, [case])
                found = next((each for each in tried if each.passed == each.tried), None)
                kind = "none" if not found else "another route" if found.route else "its own route"
                counts[name, kind] += 1
                print(name, known.op, known.cause, found.name if found else "NONE", flush=True)
    for (name, kind), count in sorted(counts.items()):
        print(f"{name:<24} {kind:<14} {count}")
    helped = sum(count for (_, kind), count in counts.items() if kind != "none")
    print(f"{helped} of {counts.total()} have a workaround that passes")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("routes", nargs="+")
    parser.add_argument("--ops", default="", help="only these, separated by commas")
    parser.add_argument("--sample", type=int, help="so many of each route's known findings")
    arguments = parser.parse_args()
    main(arguments.routes, arguments.ops.replace(",", " ").split(), arguments.sample)
