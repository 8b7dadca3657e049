"""The pytest plugin's options. Until `--backends` is given, it imports and does nothing more.

pytest loads this in every project. It is outside the package `oracle`, since a project may have a
module of its own by that name.
"""

import importlib.util
from pathlib import Path

import pytest

OPTIONS = {
    "ops": ("A,B", "only these ops"),
    "routes": ("A,B", "only these routes, whatever the profile"),
    "dtypes": ("A,B", "precisions, such as float32,float16,int8 (default: the profile's)"),
    "profile": ("NAME", "quick (default), nightly or release"),
    "seed": ("N", "the seed (default: 0; a fresh one for nightly)"),
    "examples": ("N", "generated cases per cell (default: the profile's)"),
    "timeout": ("SECONDS", "the limit for one case (default: 120)"),
    "budget": ("SECONDS", "end within this time, and leave the other cells for a later run"),
    "fail-on": ("WHAT", "which failures fail the run: regression, ordinary or any (default)"),
    "explain": ("SECONDS", "the time for explaining one cell's new failures (default: 120)"),
    "pack": ("N", "the most cases in one graph (default: 32; 1 turns packing off)"),
    "report": ("DIR", "where the report goes (default: reports/latest)"),
    "cache": ("DIR", "keep results there, and reuse those that nothing has changed for"),
    "store-limit": ("MB", "the most that is kept of conversions and results (default: 1000)"),
    "baseline": ("DIR", "the gate: replay that report's cases, and fail on regressions"),
    "ops-from": ("MODEL", "only the ops of this model, as `oracle check` takes it"),
    "shard": ("I/N", "run the I-th of N parts, for `oracle merge`"),
}
REPEATED = {
    "python": ("BACKEND=COMMAND", "run that backend's workers with another interpreter"),
    "set": ("BACKEND.SETTING=VALUE", "a backend's setting, such as coreml.target=iOS14"),
    "rewrites": ("FILE.py", "your own rewrites, to be tried as workarounds"),
}
FLAGS = {
    "no-replay": "generated cases only, without fixed examples or known cases",
    "no-workarounds": "save the time of trying the library's rewrites and other routes",
    "nan": "also give NaN inputs to ops that are judged element by element",
    "trust": "load the file of --oracle-ops-from even if it may run code, or touch other files",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("oracle", "op oracle")
    group.addoption("--backends", metavar="A,B", help="run op specs on these backends, or on all")
    for name, (metavar, text) in OPTIONS.items():
        group.addoption(f"--oracle-{name}", metavar=metavar, help=text)
    for name, (metavar, text) in REPEATED.items():
        group.addoption(f"--oracle-{name}", metavar=metavar, help=text, action="append")
    for name, text in FLAGS.items():
        group.addoption(f"--oracle-{name}", help=text, action="store_true", default=None)


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("--backends") is not None:
        _check_not_shadowed()
        from oracle.plugin.session import OracleSession

        config.pluginmanager.register(OracleSession(config), "oracle-session")
    elif config.getoption("--oracle-baseline") is not None:
        # Ordinary tests would run and pass, and that would read as the gate's verdict.
        raise pytest.UsageError("--oracle-baseline needs --backends")


def _check_not_shadowed() -> None:
    found = importlib.util.find_spec("oracle")
    origin = Path((found and found.origin) or "oracle")
    if not origin.with_name("route.py").is_file() or origin.name != "__init__.py":
        raise pytest.UsageError(
            f"{origin} hides the package `oracle` that --backends needs. "
            "Rename it, or run pytest from another folder."
        )
