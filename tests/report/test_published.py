"""The matrix in `reports/current`: its columns, and every workaround that it prints."""

import base64
import gzip
import html
import json
import re
import shlex
from pathlib import Path

import pytest

from oracle.backends import routes
from oracle.cli import command_line, main

PAGE = Path(__file__).parents[2] / "reports/current/index.html"
MODELS = {
    "torch": """
import torch

def make():
    return torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.ReLU()).eval(), torch.rand(2, 3)
""",
    "tf": """
import keras
import numpy as np

def make():
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(4, activation="relu")])
    return model, np.float32([[1, 2, 3], [-4, 5, -6]])
""",
}


@pytest.fixture(scope="module")
def published():
    packed = re.search(r'id="packed">([^<]*)', PAGE.read_text("utf-8"))[1]
    return json.loads(gzip.decompress(base64.b64decode(packed)))


def snippets(published):
    """Each distinct text that the page offers to paste, with its source framework."""
    found = {}
    for cell in published["cells"]:
        for finding in cell["findings"]:
            for text in re.findall(
                r'(?s)<dd class="rewrite">.*?<pre[^>]*>(.*?)<', finding["markup"]
            ):
                found[html.unescape(text)] = routes()[cell["route"]][1].source
    return found


def test_every_quick_route_has_a_column(published):
    quick = {name for name, (_, route) in routes().items() if route.tier == "quick"}
    assert {each["name"] for each in published["routes"]} == quick


def test_every_snippet_is_a_command_of_todays_oracle(published):
    found = snippets(published)
    assert len(found) > 10
    for text in found:
        program, *arguments = shlex.split(text)
        assert program == "oracle" and command_line().parse_args(arguments).routes in routes()


@pytest.mark.slow
def test_every_snippet_runs_as_it_is_printed(published, tmp_path, monkeypatch):
    """That a command mends its fault is shown by `test_snippets.py`, on models that have it."""
    failed = []
    for place, (text, source) in enumerate(snippets(published).items()):
        (folder := tmp_path / str(place)).mkdir()
        (folder / "model.py").write_text(MODELS[source])
        monkeypatch.chdir(folder)
        if main(shlex.split(text.replace("MODEL", "model.py:make"))[1:]) != 0:
            failed.append(text)
    assert failed == []
