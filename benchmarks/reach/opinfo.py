"""An outside check: what torch's OpInfo samples find on a route, and the catalogue does not.

It needs `expecttest`, which torch's test helpers import. A failure counts as found by the catalogue
if that op has a known finding of the same kind, and with the same error, on that route.
"""

import argparse
import os
import random
from collections import Counter
from pathlib import Path

import opinfo_specs

from oracle.backends import routes
from oracle.core.case import Case
from oracle.discovery.catalogue import Entry, built_in
from oracle.discovery.sources import Source
from oracle.errors import OracleError
from oracle.execute.options import Options
from oracle.findings import known_files
from oracle.generate.build import build
from oracle.generate.space import Space
from oracle.runs.matrix import Engine
from oracle.runs.plan import Task

HERE = Path(__file__).resolve().parent


def shape_of(case: Case) -> str:
    arrays = case.inputs(0).values()
    return "empty" if case.empty else "rank 0" if any(not x.ndim for x in arrays) else "plain"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--routes", default="torch.onnx.ort,torch.coreml,torch.tvm")
    parser.add_argument("--samples", type=int, default=4, help="how many of each op, at random")
    args = parser.parse_args()
    # The workers import the specs too.
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(HERE), os.getenv("PYTHONPATH")]))
    known = known_files.load(HERE, built_in())
    engine, tally = Engine(Options(fast=True)), Counter[tuple[str, str]]()
    for backend, route in map(routes().__getitem__, args.routes.split(",")):
        # Imported once by the worker, and not again by each of its forks.
        engine.pool.prepare(backend, route)
        engine.pool.can_import(backend, ["opinfo_specs"])
    for name, own in opinfo_specs.OWN.items():
        spec = vars(opinfo_specs)[name]
        entry, space = Entry(spec, Source("opinfo_specs"), HERE, name), Space(spec, "torch")
        count = len(spec.params["sample"])
        chosen = random.Random(name).sample(range(count), min(args.samples, count))
        cases = [build(space, space.pinned({"sample": each})) for each in chosen]
        for route in args.routes.split(","):
            runner = engine.runner(Task(entry, *routes()[route], "static", "float32"))
            try:
                verdicts = runner.verdicts(cases)
            except OracleError as error:
                tally[route, "not run"] += len(cases)
                print(f"{name} on {route}: not run: {str(error).splitlines()[0]:.100}")
                continue
            finally:
                engine.pool.release()
            ours = [each for each in known if each.op in own and each.route == route]
            for case, got in zip(cases, verdicts, strict=True):
                outcome = got.outcome
                if any(each.kind == got.outcome and each.error in got.signature for each in ours):
                    outcome = "known"
                elif got.failed:
                    outcome = f"new, {shape_of(case)}"
                    print(f"{name}[{case.p.sample}] on {route}: {outcome}: {got.message:.130}")
                tally[route, outcome] += 1
    engine.close()
    print(f"{len(opinfo_specs.OWN)} OpInfos")
    print(*(f"{r}: {what}: {count}" for (r, what), count in sorted(tally.items())), sep="\n")


if __name__ == "__main__":
    main()
