"""The result cache: when it is used, and when it must not be."""

import shutil
from pathlib import Path

import pytest

CACHED = ("--oracle-examples=6", "--oracle-cache=cache")


def cached(project, *arguments, **options):
    project.oracle(*CACHED, *arguments, **options)
    return [cell["cached"] for cell in project.matrix()["cells"]]


def verdicts(project):
    cells = project.matrix()["cells"]
    return [{k: v for k, v in cell.items() if k not in ("cached", "seconds")} for cell in cells]


def test_a_run_resumes_and_then_repeats_without_running_anything(project):
    project.oracle(CACHED[0], fault="wrong")
    fresh = verdicts(project)
    assert cached(project, "-x", fault="wrong") == [0]
    assert cached(project, fault="wrong") == [6, 0] and verdicts(project) == fresh
    result = project.oracle(*CACHED, fault="wrong")
    assert result.ret == 1 and "From the cache: 12 verdicts" in result.stdout.str()
    assert verdicts(project) == fresh and project.matrix()["host"]["cpu"]


@pytest.mark.slow
def test_a_changed_setting_helper_or_version_runs_again(project, monkeypatch):
    plugin = shutil.copytree(Path(__file__).parents[1] / "planted", project.path / ".plugin")
    monkeypatch.setenv("PYTHONPATH", str(plugin))
    spec = project.path / "cases/toy.py"
    spec.write_text(f"{spec.read_text()}\ndef later():\n    import helper\n")
    helper = project.makepyfile(helper="GAIN = 1")
    both = ("--backends=planted,torch", "-k", "static")
    assert cached(project, *both) == [0, 0]
    assert cached(project, *both, fault="dynamic") == [6, 0]
    metadata = plugin / "oracle_planted-0.dist-info/METADATA"
    metadata.write_text(metadata.read_text().replace("Version: 0", "Version: 1"))
    assert cached(project, *both) == [6, 0]
    helper.write_text("GAIN = 2")
    assert cached(project, *both) == [0, 0]

    (metadata.parent / "direct_url.json").write_text('{"dir_info": {"editable": true}}')
    assert cached(project, *both) == [6, 0]
    assert "it is editable" in project.matrix()["notes"][0]


@pytest.mark.parametrize("damaged", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_gate_and_a_damaged_cache_run_everything(project, damaged):
    assert cached(project, "-k", "static", "--oracle-report=reports/latest") == [0]
    shutil.copytree(project.path / "reports/latest", project.path / "baseline")
    for path in project.path.glob("cache/*") if damaged else ():
        path.write_bytes(path.read_bytes()[:40])
    assert cached(project, "-k", "static", *["--oracle-baseline=baseline"] * (not damaged)) == [0]
