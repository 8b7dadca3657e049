"""Check the command line, and turn it into a plan."""

import hashlib
import math
import re
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from oracle.core.precision import precisions
from oracle.discovery import catalogue
from oracle.errors import UsageError
from oracle.execute.options import PROFILES, Options
from oracle.findings import known_files
from oracle.judge.gate import FAIL_ON
from oracle.report.folder import check_folder
from oracle.report.store import Report, read
from oracle.runs import gate, plan, scan
from oracle.runs.schedule import EXPLAINING

MEGABYTE = 10**6


def parse(
    config: pytest.Config,
    paths: list[Path],
    seed: int | None,
    baseline: Report | None,
    model_ops: list[str] | None,
) -> plan.Plan:
    """An xdist worker gets `seed`, `baseline` and `model_ops` from the controller."""

    def option(name: str) -> Any:
        return config.getoption(f"--oracle-{name}")

    def number(name: str, kind: Callable[[str], Any], least: float, default: Any) -> Any:
        return default if option(name) is None else _number(name, option(name), kind, least)

    # Not the rootdir: a folder given after an option and a space can move that.
    here = config.invocation_params.dir
    folder = _folder(here, option("report") or "reports/latest")
    if option("baseline") is not None:
        baseline = baseline or read(_folder(here, option("baseline")), with_cases=True)
        folder = _apart(folder, _folder(here, option("baseline")), option("report"), here)
    name = option("profile") or (baseline.matrix.profile if baseline else "quick")
    (name,) = plan.named("profile", name.replace(",", "_"), {each: each for each in PROFILES})[:1]
    profile = PROFILES[name]
    if seed is None:
        usual = secrets.randbelow(10**6) if profile.fresh_seed else 0
        seed = baseline.matrix.seed if baseline else number("seed", int, 0, usual)
    budget = number("budget", float, 0.001, math.inf)
    options = Options(
        seed=seed,
        examples=number("examples", int, 1, profile.examples),
        replay=not option("no-replay"),
        timeout=number("timeout", float, 0.001, Options.timeout),
        explain=number("explain", float, 0.001, min(Options.explain, EXPLAINING * budget)),
        pack=number("pack", int, 1, Options.pack),
        fast=profile.fast,
        nan=bool(option("nan")),
        budget=budget,
        cache=_cache(here, option("cache")),
        store_limit=MEGABYTE * number("store-limit", int, 0, Options.store_limit / MEGABYTE),
        workarounds=not option("no-workarounds"),
        rewrites=plan.parse_rewrites(option("rewrites") or [], here),
        commands=plan.parse_commands("--oracle-python", option("python") or [], here),
        settings=plan.parse_settings("--oracle-set", option("set") or []),
    )
    plan.refuse_a_scheme("--oracle-set", options.settings)
    backends = plan.choose_backends(config.getoption("--backends"))
    entries = catalogue.find(here, paths, config.getini("python_files"))
    ops = plan.choose_ops(entries, option("ops"))
    uncovered: list[str] = []
    if option("ops-from") is not None:
        if model_ops is None:
            model_ops, uncovered = scan.ops_of(
                option("ops-from"), entries, here, bool(option("trust"))
            )
        # With --oracle-ops, both lists run.
        ops = [x for x in entries if x.spec.name in model_ops or (option("ops") and x in ops)]
    ops, lacking = plan.runnable(ops, are_named=option("ops") is not None)
    tiers = ("quick", "full", "named") if baseline else profile.tiers
    routes = plan.choose_routes(backends, option("routes"), tiers)
    dtypes = tuple(precisions()) if baseline else profile.dtypes
    if option("dtypes") is not None:
        dtypes = tuple(plan.named("dtype", option("dtypes"), {each: each for each in precisions()}))
    findings = known_files.load(here, entries, whole=not paths)
    run = plan.Plan(
        plan.tasks(ops, routes, dtypes), options, name, findings, folder, None, baseline
    )
    for dtype in (each for each in dtypes if precisions()[each].quantised and not baseline):
        are_named = option("ops") is not None
        run.notes += plan.without_cells(ops, routes, dtype, are_named, len(dtypes) == 1)
    run.model_ops = model_ops
    run.baseline_folder = _folder(here, option("baseline")) if baseline else None
    if option("fail-on") is not None:
        choices = {each: each for each in FAIL_ON}
        (run.fail_on,) = plan.named(
            "--oracle-fail-on", option("fail-on").replace(",", "_"), choices
        )[:1]
    if baseline:
        insisted = {kind for kind in ("ops", "routes", "dtypes") if option(kind) is not None}
        insisted |= set() if _is_all(config) or "routes" in insisted else {"backends"}
        run.tasks, run.lost, run.notes = gate.narrow(run.tasks, baseline, insisted, not paths)
    insists = option("routes") is not None or bool(baseline)
    run.tasks, absent = plan.installed(run.tasks, options.commands, insists, _is_all(config))
    run.tasks, unquantised = plan.with_quantisers(run.tasks, options.commands, insists)
    run.notes += [*absent, *unquantised, *lacking]
    if uncovered:
        run.notes.append(f"No spec covers these ops of the model: {', '.join(uncovered)}.")
    asked = (options.examples, options.replay, options.nan, sorted(option("set") or []))
    chosen = (config.option.keyword, config.option.markexpr, baseline and baseline.matrix.run)
    whole = repr(([task.name for task in run.tasks], asked, chosen))
    run.digest = hashlib.sha256(whole.encode()).hexdigest()[:16]
    if option("shard") is not None:
        run.shard = _shard(option("shard"))
        run.tasks = plan.shard(run.tasks, *run.shard)
    return run


def _is_all(config: pytest.Config) -> bool:
    return config.getoption("--backends").strip().lower() == "all"


def _number(name: str, text: str, kind: Callable[[str], Any], least: float) -> Any:
    try:
        if least <= kind(text) < math.inf:
            return kind(text)
    except ValueError:
        pass
    wanted = f"a whole number, {least} or more" if kind is int else "a number of seconds above 0"
    raise UsageError(f"--oracle-{name} takes {wanted}, not {text!r}")


def _folder(here: Path, text: str) -> Path:
    # The shell does not expand a ~ that follows an equals sign.
    path = (here / Path(text).expanduser()).resolve()
    return path.parent if path.name == "matrix.json" else path


def _cache(here: Path, text: str | None) -> Path | None:
    if text is not None:
        check_folder(_folder(here, text), "--oracle-cache")
    return None if text is None else _folder(here, text)


def _apart(folder: Path, baseline: Path, asked: str | None, here: Path) -> Path:
    if folder != baseline:
        return folder
    if asked:
        raise UsageError(f"--oracle-report would overwrite the baseline in {baseline}")
    return here / "reports" / "gate"


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UsageError(f"--oracle-shard takes I/N with I from 1 to N, such as 2/4, not {text!r}")
    return int(match[1]), int(match[2])
