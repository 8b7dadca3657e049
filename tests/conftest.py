import json
import os
from pathlib import Path

import pytest

from oracle.backends import backends, routes
from oracle.discovery import catalogue
from oracle.execute.options import Options
from oracle.execute.pool import Pool
from oracle.runs.matrix import Engine
from oracle.runs.plan import Task

PLANTED = Path(__file__).parent / "planted"


@pytest.fixture(scope="session", autouse=True)
def hypothesis_storage(tmp_path_factory):
    """Hypothesis parses our modules once for each such folder, which costs every run a second."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HYPOTHESIS_STORAGE_DIRECTORY", str(tmp_path_factory.mktemp("hypothesis")))
        yield


@pytest.fixture(scope="module")
def planted():
    """Install the deliberately faulty backend, here and in every subprocess."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(PLANTED)
        patch.setenv("PYTHONPATH", str(PLANTED), prepend=os.pathsep)
        backends.cache_clear(), routes.cache_clear()
        yield
    backends.cache_clear(), routes.cache_clear()


@pytest.fixture(scope="module")
def run_cell(planted):
    """Run one cell through the engine, or one for each of a list of `shapes`.

    The module's tests share their workers.
    """
    pool = Pool({})
    entries = [*catalogue.built_in(), *catalogue.find(PLANTED, [PLANTED / "toy.py"])]

    def run(op="toy", route="planted", shapes="static", dtype="float32", **options):
        entry = (
            next(each for each in entries if each.spec.name == op) if isinstance(op, str) else op
        )
        if fault := options.pop("fault", None):
            options["settings"] = {"planted": {"fault": fault}}
        known, baseline = options.pop("known", ()), options.pop("baseline", None)
        engine = Engine(
            Options(**{"examples": 32, "workarounds": False} | options), known, baseline
        )
        engine.pool = pool
        if isinstance(shapes, list):
            return [engine.run(Task(entry, *routes()[route], each, dtype)) for each in shapes]
        return engine.run(Task(entry, *routes()[route], shapes, dtype))

    yield run
    pool.close()


@pytest.fixture
def pytester(pytester, monkeypatch):
    """Trying workarounds costs each inner run several seconds, and has tests of its own."""
    monkeypatch.setenv("PYTEST_ADDOPTS", "--oracle-no-workarounds")
    return pytester


@pytest.fixture
def project(pytester, planted):
    """A user's project that holds the toy spec."""
    pytester.mkdir("cases").joinpath("toy.py").write_text((PLANTED / "toy.py").read_text())

    def run(*arguments, fault=None):
        chosen = ["--oracle-set", f"planted.fault={fault}"] if fault else []
        return pytester.runpytest_subprocess(
            "--backends", "planted", "--oracle-ops", "toy", *chosen, *arguments
        )

    def matrix(folder="reports/latest"):
        return json.loads((pytester.path / folder / "matrix.json").read_text())

    pytester.oracle, pytester.matrix = run, matrix
    return pytester
