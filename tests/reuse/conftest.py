import os
import subprocess
import sys
from pathlib import Path

import pytest

from oracle.report.store import read

ORT = "torch.onnx.ort"
OPTIONS = ("--oracle-no-workarounds", "--oracle-explain=0.001", "-p", "no:cacheprovider")


class Project:
    """A folder with a baseline of two ops, one of which has known findings."""

    def __init__(self, folder):
        self.folder = folder
        routes = f"--oracle-routes={ORT},tf.tflite"
        chosen = routes, "--oracle-ops=exp,avg_pool2d", "--oracle-examples=4"
        done = self.pytest("--backends=ort,litert", *chosen, "--oracle-report=baseline")
        assert done.returncode == 0, done.stdout

    def pytest(self, *arguments, **variables):
        return self.run("pytest", *arguments, *OPTIONS, **variables)

    def gate(self, report, *arguments, baseline="baseline", backends="ort", **variables):
        given = f"--oracle-baseline={baseline}", f"--oracle-report={report}"
        return self.pytest(f"--backends={backends}", *given, *arguments, **variables)

    def oracle(self, *arguments, **variables):
        return self.run("oracle", *arguments, **variables)

    def run(self, program, *arguments, path="", **variables):
        folders = [str(each) for each in (path, Path(__file__).with_name("watched")) if each]
        return subprocess.run(
            [Path(sys.executable).with_name(program), *arguments],
            cwd=self.folder,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(folders)} | variables,
            capture_output=True,
            text=True,
        )

    def report(self, name):
        return read(self.folder / name)

    def verdicts(self, name):
        records = self.report(name).records
        return {(cell, each.case): each.outcome for cell in records for each in records[cell]}


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("project"))
