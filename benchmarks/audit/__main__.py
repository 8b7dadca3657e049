"""Run `oracle fix` on real architectures, and audit each file that it verifies.

It exits with 1 if such a file is wrong, or could not be audited.
"""

import argparse
import importlib.util
import runpy
import sys
from contextlib import closing
from pathlib import Path

from oracle.runs.fix import BUDGET

from . import records, text
from .driver import Driver
from .pairs import PAIRS
from .records import RIGHT, Pair


def main() -> int:
    parser = _parser()
    arguments = parser.parse_args()
    chosen = _choose(arguments, parser)
    shard, shards = arguments.shard
    if not 1 <= shard <= shards:
        parser.error("--shard takes this process's number and the number of processes, such as 1 2")
    file = arguments.output / "results.jsonl"
    done = {} if arguments.again else records.read(file)
    waiting = [each for each in chosen[shard - 1 :: shards] if (each.name, each.route) not in done]

    with closing(Driver(arguments.output, arguments.budget)) as driver:
        if waiting and not arguments.pairs and importlib.util.find_spec("transformers"):
            # Each model is built in a fork, which would otherwise import this again.
            driver.pool.model("transformers.modeling_utils")
        for pair in waiting:
            result = driver.run(pair)
            records.append(file, result)
            print(*text.lines_of(result), sep="\n", flush=True)

    done = records.read(file)
    results = [done[each.name, each.route] for each in chosen if (each.name, each.route) in done]
    print("", *text.summary(results), "", sep="\n")
    print(f"{len(results)} of {len(chosen)} pairs have a result in {file}")
    failed = [each for each in results if each.audited and each.audited.verdict != RIGHT]
    for each in failed:
        print(*text.lines_of(each), sep="\n")
    return 1 if failed else 0


def _choose(arguments: argparse.Namespace, parser: argparse.ArgumentParser) -> list[Pair]:
    pairs = runpy.run_path(str(arguments.pairs.absolute()))["PAIRS"] if arguments.pairs else PAIRS
    all_names, all_routes = {each.name for each in pairs}, {each.route for each in pairs}
    names = set(arguments.names) or all_names
    routes = set(arguments.routes.split(",")) if arguments.routes else all_routes
    if unknown := (names - all_names) | (routes - all_routes):
        parser.error(f"no pair has {', '.join(sorted(unknown))}: see benchmarks/audit/pairs.py")
    chosen = [each for each in pairs if each.name in names and each.route in routes]
    if not chosen:
        parser.error("none of those models is audited on those routes")
    return chosen


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks.audit", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help="default: all models")
    add("--routes", metavar="A,B", help="default: all routes")
    add("--output", type=Path, default=Path("reports/audit"), metavar="DIR")
    add("--shard", type=int, nargs=2, default=(1, 1), metavar=("I", "N"), help="every Nth pair")
    add("--again", action="store_true", help="also run the pairs that have a result in DIR")
    add("--budget", type=float, default=BUDGET, metavar="SECONDS", help="for each search")
    add("--pairs", type=Path, metavar="FILE.py", help="a file whose PAIRS replace the usual ones")
    return parser


if __name__ == "__main__":
    sys.exit(main())
