"""Which of each optimiser's rules fire on the patterns that `oracle graphs` starts from.

Each pattern is converted alone, with fixed sizes and with a dynamic batch. With `--record`, the
result is written to `cases/rules.toml`, which steers the drawing of graphs.
"""

import argparse
import fnmatch
import os
import tomllib
from collections import defaultdict
from pathlib import Path

import rules
import tomlkit
from converters import convert

from oracle.cases.graph import graph as spec
from oracle.core.case import Case
from oracle.frameworks.generating.trial import try_graph
from oracle.generate.build import build
from oracle.generate.space import Space
from oracle.graphs.graph import Graph
from oracle.graphs.mutations import with_a_dynamic_batch
from oracle.graphs.patterns import patterns
from oracle.graphs.points import point_of

HERE = Path(__file__).parent
ROUTES = ("torch.onnx.ort", "torch.onnx-legacy.ort", "torch.coreml")
WATCHERS = (rules.onnxscript, rules.onnxruntime, rules.coremltools)
HEAD = """# An optimiser's package -> one of its rules -> patterns on which that rule fires.
# `benchmarks/reach/patterns.py --record` writes this file.
"""
# A rule that tidies every graph needs no long list.
MOST_PATTERNS = 6


def cases_of(graph: Graph) -> list[Case]:
    space, (dynamic, batch) = Space(spec, "torch"), with_a_dynamic_batch(graph)
    points = (point_of(space, x, {"values": "normal", "batch": batch}) for x in (graph, dynamic))
    return [*{x.id: x for x in (build(space, point) for point in points) if try_graph(x)}.values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["*"], help="such as 'blocks.*'")
    parser.add_argument("--record", action="store_true")
    args = parser.parse_args()
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    reaches = {watch.__name__: watch() for watch in WATCHERS}
    fired: dict[str, dict[str, list[str]]] = {package: defaultdict(list) for package in reaches}
    for name in (x for wanted in args.names for x in fnmatch.filter(patterns(), wanted)):
        for case in cases_of(patterns()[name]):
            for route in ROUTES:
                convert(spec, route, [case])
        print(name, *(sorted(each.entered) for each in reaches.values()), flush=True)
        for package, reach in reaches.items():
            while reach.entered:
                fired[package][reach.entered.pop()].append(name)
    reasons = tomllib.loads((HERE / "unreachable.toml").read_text("utf-8"))
    for package, reach in reaches.items():
        unreachable = {rule for listed in reasons[package].values() for rule in listed}
        reachable = reach.registered - (unreachable - fired[package].keys())
        print(
            f"{package}: {len(fired[package])} rules fire, of {len(reachable)} that are reachable "
            f"and {len(reach.registered)} in all. Missed:",
            *sorted(reachable - fired[package].keys()),
        )
    if args.record:
        smallest = {
            package: {
                rule: sorted(names, key=lambda x: len(patterns()[x].steps))[:MOST_PATTERNS]
                for rule, names in sorted(own.items())
            }
            for package, own in fired.items()
        }
        (HERE.parents[1] / "cases/rules.toml").write_text(f"{HEAD}\n{tomlkit.dumps(smallest)}")


if __name__ == "__main__":
    main()
