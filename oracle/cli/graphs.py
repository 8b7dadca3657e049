"""The command `oracle graphs`."""

import argparse
import math
import shutil
import tempfile
from pathlib import Path
from typing import Any

from oracle.backends import routes
from oracle.cli.statuses import INTERRUPTED
from oracle.cli.steps import steps_shown
from oracle.errors import UsageError
from oracle.execute.options import Options
from oracle.execute.store import Store
from oracle.judge.gate import failing
from oracle.report import terminal
from oracle.report.folder import check_writable
from oracle.report.write import write
from oracle.runs import plan
from oracle.runs.graphs import hunt_graphs

# Seconds for one graph, or for one pack of them.
TIMEOUT = 60.0


def add_commands(commands: Any) -> None:
    command = commands.add_parser("graphs", help="generate small graphs, and reduce what fails")
    add = command.add_argument
    add("--backends", required=True, metavar="A,B")
    add("--routes", metavar="A,B", help="default: each backend's first route from PyTorch")
    add("--budget", type=float, default=600.0, metavar="SECONDS", help="default: %(default)g")
    add("--seed", type=int, default=0, metavar="N")
    add("--set", action="append", default=[], metavar="BACKEND.SETTING=VALUE")
    add("--python", action="append", default=[], metavar="BACKEND=COMMAND")
    add("--no-workarounds", action="store_true", help="try no rewrites on the findings")
    add("--report", type=Path, default="reports/graphs", metavar="DIR")
    command.set_defaults(run=_graphs)


def _graphs(arguments: argparse.Namespace) -> int:
    if not 0 < arguments.budget < math.inf:
        raise UsageError(f"--budget takes a number of seconds above 0, not {arguments.budget:g}")
    folder, here = arguments.report.expanduser(), Path.cwd()
    check_writable(folder, "--report")
    options = Options(
        seed=arguments.seed,
        timeout=TIMEOUT,
        fast=True,
        budget=arguments.budget,
        workarounds=not arguments.no_workarounds,
        commands=plan.parse_commands("--python", arguments.python, here),
        settings=plan.parse_settings("--set", arguments.set),
    )
    names, notes = _routes(arguments, options)
    # Only a finding's own file is kept, beside its repro.
    with steps_shown(verbose=False), tempfile.TemporaryDirectory() as products:
        report = hunt_graphs(names, options, here, Store([Path(products)]))
    matrix = report.matrix
    matrix.notes += notes
    write(report, folder)
    print(*terminal.matrix_lines(matrix, shutil.get_terminal_size().columns), sep="\n")
    print(f"report: {folder}/index.html")
    if not matrix.complete:
        return INTERRUPTED
    failed = any(cell.status == "broken" or failing(cell, "any") for cell in matrix.cells)
    return int(failed or not matrix.compared_values)


def _routes(arguments: argparse.Namespace, options: Options) -> tuple[list[str], list[str]]:
    """Their names, and a note on each backend of `all` that is left out."""
    backends = plan.choose_backends(arguments.backends)
    if arguments.routes:
        names = plan.choose_routes(backends, arguments.routes, ())
        if others := [name for name in names if routes()[name][1].source != "torch"]:
            raise UsageError(f"graphs are written in PyTorch, so they cannot take {others[0]}")
        plan.require_installed(names, options.commands)
        return names, []
    names, notes, is_all = [], [], arguments.backends.strip().lower() == "all"
    for backend in backends:
        own = [each for each in backend.routes if each.source == "torch" and not each.eager]
        if not own and not is_all:
            raise UsageError(
                f"graphs are written in PyTorch, and {backend.name} has no route for that"
            )
        if own and is_all and (missing := plan.missing_modules(own[0])):
            notes.append(f"Not run: {own[0].name}, since {missing[0]} is not installed.")
        elif own and not (is_all and own[0].tier != "quick"):
            names.append(own[0].name)
    if not names:
        raise UsageError("no backend with a route from PyTorch is installed: see `oracle list`")
    plan.require_installed(names, options.commands)
    return names, notes
