"""The commands that take a model: `check`, `fix` and `scan`."""

import argparse
import math
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from oracle.cli.statuses import INTERRUPTED
from oracle.cli.steps import steps_shown
from oracle.core.model import InputPlan
from oracle.errors import UsageError
from oracle.generate import model_inputs
from oracle.report import check_text, scan_text
from oracle.runs import check_options, fix, plan
from oracle.runs.check import check
from oracle.runs.model_options import ModelOptions
from oracle.runs.scan import scan


def add_commands(commands: Any) -> None:
    command = commands.add_parser("check", help="check a whole model, and name the ops at fault")
    _add_arguments(command, converts=True)
    command.set_defaults(
        run=partial(_run, _check), report=Path("reports/check"), budget=ModelOptions.budget
    )

    command = commands.add_parser("fix", help="mend a model, convert it, and check the result")
    _add_arguments(command, converts=True)
    command.add_argument("--output", "-o", type=Path, required=True, metavar="DIR")
    command.add_argument(
        "--rewrites", action="append", default=[], metavar="FILE.py", help="your own rewrites"
    )
    command.set_defaults(run=partial(_run, _fix), budget=fix.BUDGET)

    command = commands.add_parser("scan", help="forecast a model's blockers, converting nothing")
    _add_arguments(command, converts=False)
    unused: dict[str, Any] = dict.fromkeys(("against", "report", "steps", "metric", "max_loss"))
    unused |= {
        "carry": [],
        "set": [],
        "setup": [],
        "python": [],
        "timeout": ModelOptions.timeout,
        "budget": 0,
    }
    command.set_defaults(run=partial(_run, _scan), **unused)


def _add_arguments(command: argparse.ArgumentParser, converts: bool) -> None:
    add = command.add_argument
    add("model", help="a model's file or folder, module:function, or hf:ID")
    add("--backends", metavar="A,B")
    add("--routes", metavar="A,B", help="or `all`; default: one route for each backend")
    add("--inputs", action="append", default=[], type=Path, metavar="FILE.npz")
    add("--dynamic", action="append", default=[], metavar="[INPUT:]AXIS[=LEAST..MOST]")
    add("--precision", choices=check_options.PRECISIONS, default=check_options.PRECISIONS[0])
    add("--cases", action="store_true", help="match nodes with this project's specs too")
    add("--trust", action="store_true", help="load a file that may run code, or touch other files")
    add("--verbose", "-v", action="store_true", help="show each step with its time")
    if converts:
        add("--against", metavar="SOURCE", help="check a converted file against its source")
        add(
            "--steps", type=int, metavar="N", help="the calls in a sequence, for a model with state"
        )
        add(
            "--carry",
            action="append",
            default=[],
            metavar="OUTPUT=INPUT",
            help="state to pass back",
        )
        add("--metric", metavar="FILE.py:FUNCTION", help="your own measure of a lossy model's loss")
        add(
            "--max-loss",
            type=float,
            metavar="X",
            help="the limit on that, or on each relative error",
        )
        add("--set", action="append", default=[], metavar="BACKEND.SETTING=VALUE")
        add("--setup", action="append", default=[], metavar="BACKEND=FILE.py:FUNCTION")
        add("--python", action="append", default=[], metavar="BACKEND=COMMAND")
        add("--report", type=Path, metavar="DIR", help="for the page about the model as it is")
        add("--timeout", type=float, default=ModelOptions.timeout, metavar="SECONDS")
        add("--budget", type=float, metavar="SECONDS", help="for the search on each route")


def _run(command: Callable[..., int], arguments: argparse.Namespace) -> int:
    options = _options(arguments)
    with tempfile.TemporaryDirectory(prefix="oracle-") as folder:
        return command(arguments, options, folder)


def _check(arguments: argparse.Namespace, options: ModelOptions, folder: str) -> int:
    with steps_shown(arguments.verbose):
        matrix = check(options, folder)
    print(*check_text.lines(matrix, options.report), sep="\n")
    return int(not check_text.is_equivalent(matrix)) if matrix.complete else INTERRUPTED


def _fix(arguments: argparse.Namespace, options: ModelOptions, folder: str) -> int:
    user_rewrites = plan.parse_rewrites(arguments.rewrites, Path.cwd())
    with steps_shown(arguments.verbose):
        result = fix.fix(options, arguments.output.expanduser(), folder, user_rewrites)
    print(result)
    return int(not result.verified) if result.complete else INTERRUPTED


def _scan(arguments: argparse.Namespace, options: ModelOptions, folder: str) -> int:
    with steps_shown(arguments.verbose):
        forecast = scan(options, folder)
    print(*scan_text.lines(forecast), sep="\n")
    return 0


def _options(arguments: argparse.Namespace) -> ModelOptions:
    if not 0 < arguments.timeout < math.inf:
        raise UsageError("--timeout takes a number of seconds above 0")
    if not arguments.budget >= 0:
        raise UsageError("--budget takes a number of seconds, 0 or more")
    input_plan = InputPlan(
        [model_inputs.read(each.expanduser()) for each in arguments.inputs],
        check_options.parse_dynamic(arguments.dynamic),
        arguments.precision,
        steps=check_options.checked_steps(arguments.steps),
        carry=check_options.parse_carry(arguments.carry),
    )
    return ModelOptions(
        arguments.model,
        arguments.backends,
        arguments.routes,
        input_plan,
        against=arguments.against,
        settings=check_options.parse_settings(arguments.set, arguments.setup),
        commands=plan.parse_commands("--python", arguments.python, Path.cwd()),
        project=Path.cwd() if arguments.cases else None,
        report=arguments.report and arguments.report.expanduser(),
        timeout=arguments.timeout,
        budget=arguments.budget,
        trust=arguments.trust,
        metric=check_options.parse_metric(arguments.metric),
        max_loss=check_options.checked_max_loss(arguments.max_loss),
    )
