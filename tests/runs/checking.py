"""Where the tests' models are, and what the last check wrote to its report."""

from pathlib import Path

from oracle.report.store import read

MODELS = Path(__file__).with_name("check_models.py")
MISLEADING = MODELS.with_name("misleading_models.py")
REPORTED = MODELS.with_name("reported_models.py")
TENSORFLOW = MODELS.with_name("tensorflow_models.py")


def findings():
    return read(Path("reports/check")).matrix.cells[-1].findings


def blockers():
    return {tuple(f.blocker.ops): f.blocker.confirmed for f in findings() if f.blocker}


def blamed():
    """The ops of the confirmed blockers."""
    return {op for ops, confirmed in blockers().items() if confirmed for op in ops}
