"""The commands that run a report's cases again: `pack`, `replay`, `bisect` and `upstream`."""

import argparse
import shutil
from pathlib import Path
from typing import Any

from oracle.cli.steps import steps_shown
from oracle.errors import UsageError
from oracle.execute.options import Options
from oracle.report import changes, terminal
from oracle.report.folder import check_folder, check_writable
from oracle.report.pack_folder import read_pack
from oracle.report.words import counted
from oracle.report.write import write
from oracle.runs import bisect, plan
from oracle.runs.pack import pack
from oracle.runs.replay import replay
from oracle.runs.stored_cells import StoredCells
from oracle.runs.upstream import write_causes


def add_commands(commands: Any) -> None:
    command = _on_a_report(commands, "pack", "write a report's cases as converted files")
    command.add_argument("--output", "-o", type=_path, required=True, metavar="DIR")
    command.add_argument("--alone", action="store_true", help="give every case a file of its own")
    command.set_defaults(run=_pack)

    command = commands.add_parser("replay", help="judge a pack, with only its runtime")
    command.add_argument("pack", type=_path, metavar="DIR")
    command.add_argument("--backends", metavar="A,B", help="default: all that the pack has")
    command.add_argument("--report", type=_path, default="reports/replay", metavar="DIR")
    command.add_argument("--host", default="", metavar="NAME", help="default: the CPU's name")
    command.set_defaults(run=_replay)

    command = _on_a_report(commands, "bisect", "find the release in which verdicts change")
    command.add_argument("--package", metavar="NAME", help="the one whose releases are tried")
    command.add_argument("--from", dest="first", metavar="A", help="its oldest release to try")
    command.add_argument("--to", dest="last", metavar="B", help="default: its newest release")
    text = "in place of releases: the Python of each build, the oldest first"
    command.add_argument("--python", action="append", metavar="COMMAND", help=text)
    command.set_defaults(run=_bisect)

    command = _on_a_report(commands, "upstream", "write an issue and a test for each cause")
    command.add_argument("--causes", metavar="A,B", help="only these causes, or components")
    command.add_argument("--output", "-o", type=_path, default="reports/upstream", metavar="DIR")
    command.set_defaults(run=_upstream)


def _on_a_report(commands: Any, name: str, text: str) -> argparse.ArgumentParser:
    command = commands.add_parser(name, help=text)
    command.add_argument("report", nargs="?", type=_path, default="reports/latest")
    for kind in ("ops", "backends", "routes"):
        command.add_argument(f"--{kind}", metavar="A,B", help=f"only these {kind}")
    return command


def _path(text: str) -> Path:
    # The shell does not expand a ~ that follows an equals sign.
    return Path(text).expanduser()


def _cells(arguments: argparse.Namespace) -> StoredCells:
    return StoredCells.open(arguments.report, arguments.ops, arguments.backends, arguments.routes)


def _pack(arguments: argparse.Namespace) -> int:
    with steps_shown(verbose=False):
        made = pack(_cells(arguments), arguments.output, arguments.alone)
    cases = sum(map(len, made.report.records.values()))
    size = sum(each.stat().st_size for each in made.folder.rglob("*") if each.is_file())
    cells = counted(len(made.manifest.cells), "cell")
    print(*made.report.matrix.notes, sep="\n", end="\n" if made.report.matrix.notes else "")
    print(f"{counted(cases, 'case')} of {cells} are in {made.folder}: {size / 1e6:.1f} MB")
    return 0


def _replay(arguments: argparse.Namespace) -> int:
    if arguments.report.resolve() == arguments.pack.resolve():
        raise UsageError(f"--report would overwrite the pack's own results in {arguments.pack}")
    check_writable(arguments.report, "--report")
    is_named = (arguments.backends or "all").strip().lower() != "all"
    backends = plan.choose_backends(arguments.backends) if is_named else None
    with steps_shown(verbose=False):
        report = replay(read_pack(arguments.pack), backends, arguments.host, Options.timeout)
    write(report, arguments.report)
    matrix = report.matrix
    print(*terminal.matrix_lines(matrix, shutil.get_terminal_size().columns), sep="\n")
    print(f"report: {arguments.report}/index.html")
    return int(changes.regressed(matrix.changes or ()) or not matrix.compared_values)


def _bisect(arguments: argparse.Namespace) -> int:
    of_releases = arguments.package, arguments.first, arguments.last
    if any(of_releases) if arguments.python else not all(of_releases[:2]):
        raise UsageError("pass either --package with --from, or --python for each build")
    cells, found = _cells(arguments), 0
    if arguments.python:
        builds = bisect.of_interpreters(arguments.python)
    else:
        builds = bisect.of_releases(cells, *of_releases)
    with steps_shown(verbose=False), cells.store() as store:
        search = bisect.Bisection(cells, builds, store)
        for change in search.changes():
            found += 1
            print(f"{change.first} is the first with these changes, after {change.last_before}:")
            for (cell, before, after), count in change.cases.items():
                print(f"  {cell}: {counted(count, 'case')} went from {before} to {after}")
            if change.skipped:
                print(f"  or else it is {', or '.join(change.skipped)}, which could not be tried")
    for line in (*cells.notes, *(f"skipped {x}: {why}" for x, why in search.skipped.items())):
        print(line)
    if not found:
        print("no verdict differs between {} and {}".format(*search.ends))
    return int(not found)


def _upstream(arguments: argparse.Namespace) -> int:
    check_folder(arguments.output, "--output")
    count = 0
    for written in write_causes(_cells(arguments), arguments.causes, arguments.output):
        count += 1
        print(f"{written.folder}: {written.test}", flush=True)
        if link := written.cause.link:
            print(f"  {'documented' if written.cause.documented else 'already reported'}: {link}")
    print(f"{counted(count, 'cause')}. Nothing was filed: read each issue.md, and search first.")
    return 0
