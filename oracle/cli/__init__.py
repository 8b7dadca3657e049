"""The `oracle` command."""

import argparse
import os
import shutil
import signal
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NoReturn

from oracle.backends import backends
from oracle.cli import graphs, models, reuse
from oracle.cli.statuses import INTERNAL_ERROR, INTERRUPTED, USAGE_ERROR
from oracle.discovery import catalogue
from oracle.errors import OracleError, UsageError
from oracle.execute.store import PRODUCTS, Store
from oracle.findings.verify import why_unconfirmed
from oracle.judge.gate import failing, failing_changes
from oracle.report import changes, nights, terminal
from oracle.report.folder import check_writable
from oracle.report.store import read
from oracle.report.write import write
from oracle.runs.accept import accept
from oracle.runs.diff import diff
from oracle.runs.merge import merge
from oracle.runs.plan import missing_modules


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(USAGE_ERROR, f"{self.format_usage()}oracle: {message}\n")


def command_line() -> Parser:
    parser = Parser(prog="oracle", description="Cells are run by `pytest --backends`.")
    parser.add_argument(
        "--version", action="version", version=f"oracle {version('pytest-op-oracle')}"
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    command = commands.add_parser("list", help="show ops, routes and what is installed")
    command.set_defaults(run=_list)

    models.add_commands(commands)
    graphs.add_commands(commands)
    reuse.add_commands(commands)

    for name, run, text in (
        ("accept", _accept, "record a report's new findings in cases/known/, for review"),
        ("verify", _verify, "run every repro script of a report"),
    ):
        command = commands.add_parser(name, help=text)
        command.add_argument("report", nargs="?", type=Path, default="reports/latest")
        command.add_argument("--python", default=sys.executable, help="runs the repro scripts")
        command.set_defaults(run=run)

    command = commands.add_parser("diff", help="compare two reports; exit 1 on a regression")
    command.add_argument("old", type=Path)
    command.add_argument("new", type=Path)
    command.set_defaults(run=_diff)

    command = commands.add_parser("merge", help="join the reports of shards, and of replays")
    command.add_argument("shards", nargs="+", type=Path)
    command.add_argument("--output", "-o", type=Path, default="reports/latest")
    command.set_defaults(run=_merge)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = command_line().parse_args(argv)
    try:
        status = arguments.run(arguments)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python would try to flush again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0 if arguments.run is _list else 128 + signal.SIGPIPE
    except (UsageError, OSError) as error:
        print(f"oracle: {error}", file=sys.stderr)
        return USAGE_ERROR
    except OracleError as error:
        print(f"oracle: {error}\nNo backend is blamed for this.", file=sys.stderr)
        return INTERNAL_ERROR
    except KeyboardInterrupt:
        return INTERRUPTED


def _list(arguments: argparse.Namespace) -> int:
    print("routes")
    for backend in backends().values():
        for route in backend.routes:
            missing, wanted = ", ".join(missing_modules(route)), backend.requirement_for(route)
            state = f'needs {missing}: pip install "{wanted}"' if missing else "installed"
            print(f"  {backend.name:<12} {route.name:<22} {route.tier:<6} {state}")
    print("ops")
    for entry in catalogue.find(Path.cwd()):
        sources = ", ".join(name for name in ("torch", "tf") if entry.spec.call(name))
        print(f"  {entry.spec.name:<28} {sources:<10} {entry.shown}")
    return 0


def _accept(arguments: argparse.Namespace) -> int:
    outcomes = []
    for recorded, line in accept(arguments.report, Path.cwd(), arguments.python):
        print(line, flush=True)
        outcomes.append(recorded)
    print("Review each entry, and give its reason." if any(outcomes) else "Nothing was recorded.")
    return int(not all(outcomes))


def _verify(arguments: argparse.Namespace) -> int:
    cells = read(arguments.report, finished=False).matrix.cells
    findings = {x.repro: x for cell in cells for x in cell.findings if x.repro}
    if not findings and not any(cell.compared_values for cell in cells):
        raise UsageError(f"{arguments.report} verified nothing, and has no repro script")
    confirmed = 0
    for name, finding in findings.items():
        why = why_unconfirmed(arguments.report / name, finding, arguments.python)
        print(f"{name}: {why or 'shows its finding'}", flush=True)
        confirmed += not why
    print(f"{confirmed} of {len(findings)} scripts show their finding")
    return int(confirmed < len(findings))


def _diff(arguments: argparse.Namespace) -> int:
    found = diff(arguments.old, arguments.new)
    print(*terminal.change_lines(found), sep="\n")
    return int(changes.regressed(found))


def _merge(arguments: argparse.Namespace) -> int:
    check_writable(arguments.output, "--output")
    report = merge([read(each, finished=False, with_cases=True) for each in arguments.shards])
    matrix = report.matrix
    # Under the gate, a cell that did not run is a regression too.
    ran = {cell.name for cell in matrix.cells}
    regressed = changes.regressed(each for each in matrix.changes or () if each.where not in ran)
    if nights.follows_earlier_runs(matrix.profile, matrix.fail_on):
        nights.follow(report, arguments.output)
    write(report, arguments.output)
    store = Store([arguments.output / PRODUCTS])
    for shard in arguments.shards:
        store.take_in(shard / PRODUCTS)
    store.trim()
    print(*terminal.matrix_lines(matrix, shutil.get_terminal_size().columns), sep="\n")
    failed = any(
        cell.status == "broken"
        or failing(cell, matrix.fail_on)
        or failing_changes(cell, matrix.fail_on)
        for cell in matrix.cells
    )
    return int(failed or regressed or not matrix.complete or not matrix.compared_values)
