"""The share of a report's ordinary findings on torch routes that name a verified workaround.

    python benchmarks/workarounds.py REPORT [--search [OP ...]]

With --search, the workarounds are searched for anew, on each finding's stored case.
"""

import argparse
from collections import Counter
from contextlib import closing
from pathlib import Path

from oracle.backends import routes
from oracle.discovery import catalogue
from oracle.execute.options import Options
from oracle.findings.workarounds import try_library
from oracle.report.store import read
from oracle.runs.matrix import Engine
from oracle.runs.plan import Task


def main(folder: Path, search: list[str] | None) -> None:
    report = read(folder, with_cases=search is not None)
    entries = {each.spec.name: each for each in catalogue.built_in()}
    counts = Counter[tuple[str, str]]()
    with closing(Engine(Options(fast=True), [], None)) as engine:
        for cell in report.matrix.cells:
            if not cell.route.startswith("torch.") or (search and cell.op not in search):
                continue
            for finding in (each for each in cell.findings if each.ordinary):
                tried = finding.workarounds
                if search is not None:
                    task = Task(entries[cell.op], *routes()[cell.route], cell.shapes, cell.dtype)
                    tried = try_library(engine.runner(task), [report.case(finding.case.id)])
                found = next((each for each in tried if each.passed == each.tried), None)
                kind = "none" if not found else "another route" if found.route else "a rewrite"
                counts[cell.route, kind] += 1
                print(f"{cell.name} {finding.cause}: {found.name if found else 'NONE'}", flush=True)
    for (route, kind), count in sorted(counts.items()):
        print(f"{route:<24} {kind:<14} {count}")
    helped = sum(count for (_, kind), count in counts.items() if kind != "none")
    print(f"{helped} of {counts.total()} name a verified workaround")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("report", type=Path)
    parser.add_argument("--search", nargs="*", metavar="OP")
    arguments = parser.parse_args()
    main(arguments.report, arguments.search)
