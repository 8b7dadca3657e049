"""Run a repro script, and see whether it fails for its finding's reason."""

import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import msgspec

from oracle.backends import backends
from oracle.core.finding import Finding
from oracle.core.verdict import GUARDED, Verdict
from oracle.judge.exceptions import with_logged_reason

SECONDS = 900
# The functions with which the projects' tests compare results.
COMPARISONS = r":_?assert_(allclose|close|same_in_tvm|onnx_program)$"
# Runs the script and records its exception, since frameworks print all kinds of words to stderr.
# It is text, because the Python that runs the script need not have this package.
RUNNER = """
import json, os, runpy, sys, traceback
record, sys.argv = sys.argv.pop(), sys.argv[1:]
try:
    runpy.run_path(sys.argv[0], run_name="__main__")
except BaseException as outer:
    error = outer
    while error.__cause__ is not None:
        error = error.__cause__
    frames = traceback.extract_tb(error.__traceback__)
    places = [f"{os.path.basename(each.filename)}:{each.name}" for each in frames]
    with open(record, "w") as file:
        json.dump([type(error).__name__, str(error), places], file)
    raise
"""


class Raised(msgspec.Struct, array_like=True):
    """The exception that ended a script."""

    name: str = ""
    text: str = ""
    # Its frames, each as "file:function".
    places: list[str] = []


def why_unconfirmed(
    script: Path, finding: Finding, python: str = sys.executable, is_a_test: bool = False
) -> str:
    """Why the script does not confirm the finding; empty if it does.

    A project's test has assertions of its own, in other words than a repro's.
    """
    with tempfile.TemporaryDirectory() as folder:
        record = Path(folder, "raised.json")
        try:
            done = subprocess.run(
                [python, "-P", "-c", RUNNER, str(script.resolve()), str(record)],
                capture_output=True,
                text=True,
                errors="replace",
                cwd=folder,
                timeout=SECONDS,
            )
        except subprocess.TimeoutExpired:
            return "" if finding.kind == "timeout" else f"it did not end in {SECONDS} s"
        raised = msgspec.json.decode(record.read_bytes() if record.exists() else "[]", type=Raised)
    if done.returncode == 0:
        return "it exits with status 0"
    compared = any(re.search(COMPARISONS, place) for place in raised.places)
    if is_a_test and finding.silent and compared and raised.name == "AssertionError":
        return ""
    if _shows(finding, done.returncode, done.stderr, raised):
        return ""
    last = next((line for line in reversed(done.stderr.splitlines()) if line.strip()), "")
    return f"it fails for another reason (status {done.returncode}): {last[:200]}"


def _shows(finding: Finding, status: int, stderr: str, raised: Raised) -> bool:
    if finding.kind == "crash":
        died = signal.Signals(-status).name if status < 0 else f"exit status {status}"
        return died == finding.signature
    if finding.kind == "timeout":
        return "Timeout (" in stderr
    if finding.emitted and raised.name == "SystemExit":
        # With no runtime, the script has looked at what the converter emitted.
        return True
    if finding.silent:
        return raised.name == "AssertionError" and raised.text.startswith(f"wrong {finding.kind}")
    if not (raised.name and finding.signature):
        return False
    if finding.signature == GUARDED:
        return _in_order(raised.text.split()[:2], finding.message)
    patterns = [each.logged for each in backends().values() if each.logged]
    logged = (with_logged_reason(Verdict("error"), each, stderr) for each in patterns)
    if any(each.signature == finding.signature for each in logged):
        return True
    if raised.name not in finding.message:
        return False
    words = [word for word in finding.signature.split() if word != raised.name]
    if len(words) > 1:
        return _in_order(words, raised.text)
    # So few words fit many errors. It must be raised in the same place, with the same message.
    same_place = not finding.raised_in or finding.raised_in in raised.places
    return same_place and _in_order(_words(raised.text)[:10], finding.message)


def _in_order(words: list[str], text: str) -> bool:
    """Whether `text` has these words in this order, with names and numbers between them."""
    found = iter(_words(text))
    return all(word in found for word in _words(" ".join(words)))


def _words(text: str) -> list[str]:
    return re.findall("[A-Za-z]+", text)
