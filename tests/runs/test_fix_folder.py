"""Only a verified result replaces a verified one."""

import shutil
import signal
from pathlib import Path

import pytest
from checking import MODELS

from oracle.core.fix import RouteFix
from oracle.errors import UsageError
from oracle.report import fix_folder

MODEL = f"{MODELS.with_name('fix_models.py')}:positive_tanh"


def contents(folder):
    return {each.name: each.read_bytes() for each in folder.iterdir()}


@pytest.fixture
def write(tmp_path):
    def call(text, verified=True, suffix=".so"):
        source, converted = tmp_path / "source.pt2", tmp_path / f"converted {text}"
        source.write_text(text)
        converted.mkdir()
        (converted / f"model{suffix}").write_text(text)
        result = RouteFix(route="r", backend="b", label="", precision="float32", verified=verified)
        made = converted if verified else None
        return fix_folder.write(tmp_path / "r", result, source, made, {"fix.py": text}, "")

    return call


def test_a_failure_and_ctrl_c_leave_the_verified_result(check, ctrl_c_at):
    def fix(*arguments, **options):
        arguments = ("--output=out", "--routes=planted.export", *arguments)
        return check(MODEL, *arguments, command="fix", **options)

    usual, beside = Path("out/planted.export"), Path("out/planted.export.unverified")
    assert fix() == 0
    verified = contents(usual)
    assert fix("--budget=0", faults="exp") == 1
    assert f"  in {beside}\n" in check.out and f"is unchanged, in {usual}\n" in check.out
    assert contents(usual) == verified and (beside / "UNVERIFIED").is_file()
    ctrl_c_at("looking for a remedy")
    assert fix(faults="exp") == 2 and f"  in {beside}\n" in check.out
    assert contents(usual) == verified and "interrupted" in (beside / "report.txt").read_text()
    assert fix() == 0 and [*Path("out").iterdir()] == [usual]


def test_an_unverified_result_replaces_an_unverified_one(write):
    assert write("first", verified=False) == (folder := write("second", verified=False))
    assert (folder.name, (folder / "fix.py").read_text()) == ("r", "second")


def test_the_users_changes_to_a_leftover_stay(write):
    folder, beside = write("first"), write("second", verified=False)
    (beside / "fix.py").write_text("edited")
    with pytest.raises(UsageError, match=r"fix\.py is the input or a file of your own"):
        fix_folder.check_ours(folder, "")
    write("third")
    assert contents(beside) == {"fix.py": b"edited"}


@pytest.mark.parametrize(
    ("owner", "step", "left"),
    [(shutil, "copyfile", {"model.so": b"old"}), (Path, "replace", {"model.pte": b"new"})],
)
def test_ctrl_c_while_writing_leaves_one_whole_result(write, monkeypatch, owner, step, left):
    def then_ctrl_c(*arguments):
        real(*arguments)
        signal.raise_signal(signal.SIGINT)

    folder, real = write("old"), getattr(owner, step)
    monkeypatch.setattr(owner, step, then_ctrl_c)
    # A test run in the background inherits a SIGINT that is ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            write("new", suffix=".pte")
    finally:
        signal.signal(signal.SIGINT, handler)
    found, (text,) = contents(folder), left.values()
    assert found.keys() == {*fix_folder.read(folder).files, "report.json"}
    assert found.items() >= (left | {"model.pt2": text, "fix.py": text}).items()
    fix_folder.check_ours(folder, "")
