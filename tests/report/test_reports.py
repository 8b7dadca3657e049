"""Storing, reading and comparing reports."""

import json
import shutil
from pathlib import Path

import pytest

from oracle.cli import main
from oracle.core.cell import Cell
from oracle.core.finding import CaseInfo, Finding
from oracle.errors import UsageError
from oracle.plugin.progress import CellCounter
from oracle.report import changes, markdown
from oracle.report.records import Matrix
from oracle.report.store import Report, read
from oracle.report.write import write

# Written by the first release. Every later one must open it whole.
FORMAT_1 = Path(__file__).parents[1] / "stored" / "format-1"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FORMAT_1, tmp_path / "report")


def report(*kinds, known=False, version="1", message=""):
    case = CaseInfo("id", {}, [])
    findings = [
        Finding(
            kind=kind,
            stage="run",
            known=known,
            origin="generated",
            condition=message or "always",
            case=case,
            message=message,
        )
        for kind in kinds
    ]
    status = "partial" if kinds else "pass"
    cell = Cell(
        op="a", backend="b", route="r", shapes="static", status=status, cases=2, findings=findings
    )
    environment = {"b": {"package": version}}
    return Report(
        Matrix(seed=0, profile="quick", complete=True, environment=environment, cells=[cell])
    )


def test_a_stored_report_opens_whole_and_survives_being_written_again(folder, tmp_path):
    stored = read(folder, with_cases=True)
    assert stored.cases and all(stored.case(name).id == name for name in stored.cases)
    write(stored, tmp_path / "again")
    assert read(tmp_path / "again", with_cases=True) == stored


def test_a_stored_nightly_report_keeps_its_earlier_cells_and_their_passing_cases(tmp_path):
    stored = read(FORMAT_1.with_name("nightly-format-1"), with_cases=True)
    assert [{c.op for c in each} for each in (stored.matrix.cells, stored.matrix.earlier)] == [
        {"abs"},
        {"relu"},
    ]
    passed = stored.histories["relu[torch-static]"].passed
    assert passed and all(stored.case(name).id == name for name in passed)
    write(stored, tmp_path)
    assert read(tmp_path, with_cases=True) == stored


def test_writing_leaves_other_files_alone(folder):
    (folder / "repro" / "mine.py").write_text("mine")
    write(report(), folder)
    assert [path.name for path in (folder / "repro").iterdir()] == ["mine.py"]


def edit(path, **fields):
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def truncate(path):
    path.write_bytes(path.read_bytes()[:300])


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("matrix.json", Path.unlink, "matrix.json: No such file"),
        ("matrix.json", truncate, "matrix.json: Input data was truncated"),
        ("matrix.json", lambda path: path.write_text("{}"), "not an oracle report"),
        ("matrix.json", lambda path: edit(path, format=2), "format 2 is newer"),
        ("matrix.json", lambda path: edit(path, complete=False), "incomplete"),
        ("matrix.json", lambda path: edit(path, run="other"), "from another run"),
        ("cases.zip", Path.unlink, "cases.zip: the report's cases are missing"),
        ("cases.zip", truncate, "cases.zip: File is not a zip file"),
    ],
)
def test_a_damaged_baseline_is_named_with_the_cause(folder, name, damage, message):
    damage(folder / name)
    with pytest.raises(UsageError, match=message):
        read(folder, with_cases=True)


def test_diff_exits_with_4_on_bad_input(folder, capsys):
    assert main(["diff", str(folder), str(folder)]) == 0
    assert main(["diff", str(folder), "nowhere"]) == 4
    assert "nowhere/matrix.json" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (report(), report("unsupported"), ["regression"]),
        (report("error"), report("value"), ["regression"]),
        (report("value"), report("value", "error"), ["new"]),
        (report("value"), report("value"), []),
        (report(), report("value", known=True), []),
        (report(), report(version="2"), ["version"]),
        (
            report(),
            Report(Matrix(seed=0, profile="quick", complete=True, cells=[])),
            ["regression"],
        ),
    ],
)
def test_reports_with_different_cases_are_compared_by_their_findings(old, new, expected):
    assert [change.what for change in changes.compare(old, new)] == expected


def test_text_stays_text_in_markdown():
    hostile = "<img src=x> | [a](b) @someone\n# title ```"
    matrix = report("error", message=hostile).matrix
    escaped = r"\<img src=x\> \| \[a\](b) \@someone \# title \`\`\`"
    assert escaped in markdown.matrix(matrix)
    issue = markdown.issue(matrix, matrix.cells[0], matrix.cells[0].findings[0], "pass")
    assert f"```` {' '.join(hostile.split())} ````" in issue and f"````\n{hostile}\n````" in issue


def test_progress_estimates_what_is_left(monkeypatch):
    now = [0]
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    progress = CellCounter()
    assert progress.line(1, 40) is None
    now[0] = 60
    assert progress.line(10, 40) == "oracle: 10 of 40 cells, about 3 min left"


def test_a_script_of_the_users_with_a_repros_name_is_kept(folder, tmp_path):
    mine = tmp_path / "site/repro/upsample-torch-1.py"
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    for _ in range(2):
        write(read(folder), tmp_path / "site")
    assert mine.read_text() == "mine"
    assert sorted(read(tmp_path / "site").scripts.values()) == sorted(read(folder).scripts.values())


def test_a_condition_on_a_tuple_or_a_trait_matches_a_stored_case():
    old, new = report("value", message="then"), report("value", message="now")
    (before,), (now,) = (each.matrix.cells[0].findings for each in (old, new))
    before.clauses = [{"stride[1]": {"min": 2}, "size": {"is": "even"}, "wide": {"in": [True]}}]
    now.case = CaseInfo("id", {"stride": [1, 2], "size": [4, 4]}, [], {"wide": True})
    assert changes.compare(old, new) == []
    now.case.params["stride"] = [2, 1]
    assert [change.what for change in changes.compare(old, new)] == ["new"]
