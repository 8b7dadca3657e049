"""Run a repro script, and see whether it fails for its finding's reason."""

import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from oracle.report.records import Finding

SECONDS = 900


def objection(script: Path, finding: Finding, python: str = sys.executable) -> str:
    """Why the script does not confirm the finding; empty if it does."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            done = subprocess.run(
                [python, "-P", str(script.resolve())],
                capture_output=True,
                text=True,
                errors="replace",
                cwd=folder,
                timeout=SECONDS,
            )
        except subprocess.TimeoutExpired:
            return "" if finding.kind == "timeout" else f"it did not end in {SECONDS} s"
    if done.returncode == 0:
        return "it exits with status 0"
    if _shows(finding, done.returncode, done.stderr):
        return ""
    last = next((line for line in reversed(done.stderr.splitlines()) if line.strip()), "")
    return f"it fails for another reason (status {done.returncode}): {last[:200]}"


def _shows(finding: Finding, status: int, stderr: str) -> bool:
    if finding.kind == "crash":
        died = signal.Signals(-status).name if status < 0 else f"exit status {status}"
        return died == finding.signature
    if finding.kind == "timeout":
        return "Timeout (" in stderr
    if finding.emitted and "this MIL is wrong" in stderr:
        return True
    if finding.silent:
        return f"AssertionError: wrong {finding.kind}" in stderr
    # The signature's words, in order, with names and numbers between them.
    words = iter(re.findall("[A-Za-z]+", stderr))
    return bool(finding.signature) and all(word in words for word in finding.signature.split()[1:])
