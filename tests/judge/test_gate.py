import pytest

from oracle.judge.gate import NOT_RUN, gate_change

NOW = ("pass", "unverified", "unsupported", "error", "crash", "value", "shape", NOT_RUN)
# One row for each outcome in the baseline, and one mark for each of NOW: R regression, F fix.
TABLE = {
    "pass": ". R R R R R R R",
    "unverified": ". . . R R R R R",
    "unsupported": "F . . . . R R R",
    "error": "F . . . . R R R",
    "crash": "F . . . . R R R",
    "value": "F . . . . . . R",
    "shape": "F . . . . . . R",
}


@pytest.mark.parametrize("before", TABLE)
def test_the_gates_policy(before):
    marks = {"regression": "R", "fix": "F", None: "."}
    assert [marks[gate_change(before, now)] for now in NOW] == TABLE[before].split()
