"""What a command shows while it works."""

import io
import re
import sys
from importlib.metadata import version

import pytest

from oracle.cli import main
from oracle.cli.steps import steps_shown
from oracle.progress import count, log


def test_the_first_verdict_comes_before_the_probes_and_the_model_is_converted_once(check):
    assert check("with_helper", "-v", backends="ort") == 0
    assert check.err.index("right on the first inputs") < check.err.index(": equivalent")
    assert len(re.findall(r"torch.onnx.ort: convert \d+\.\d\d s, load ", check.err)) == 1
    assert check("with_helper", backends="ort") == 0 and "convert 0" not in check.err


def test_a_terminal_gets_a_bar_and_the_users_text_stays_text(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with steps_shown(verbose=False):
        log.info("%s", "x[red] fails")
        count("node [/bold]", 1, 2)
    assert all(each in terminal.getvalue() for each in ("x[red] fails", "node [/bold]", "━"))


def test_the_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"oracle {version('pytest-op-oracle')}\n"
