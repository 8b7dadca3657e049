"""A failed model, and each of its blockers, as findings with repro scripts."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from oracle.case import Case
from oracle.catalogue import Entry
from oracle.check import match
from oracle.check.data import Node, Piece
from oracle.check.isolate import Suspect
from oracle.check.runner import Runner
from oracle.engine.findings import summary
from oracle.judge.verdict import Verdict
from oracle.known import Known
from oracle.report.records import Blocker, Finding
from oracle.repro.script import MOST_VALUES, check_lines, literal, with_specials
from oracle.route import Job, Route
from oracle.stages import files


@dataclass
class Written:
    finding: Finding
    case: Case
    script: str
    # Files that go beside the script, by their endings: the data, or the path of a file to copy.
    beside: dict[str, bytes | Path] = field(default_factory=dict)


def whole(runner: Runner, verdict: Verdict) -> Written:
    return _written(runner, runner.whole, verdict, "the whole model", "")


def blocker(
    runner: Runner,
    suspect: Suspect,
    nodes: Sequence[Node],
    entries: Sequence[Entry],
    known: Sequence[Known],
) -> Written:
    verdict, piece = suspect.tried
    assert piece is not None
    if piece.weights:
        piece.case.constants = dict(np.load(piece.weights))
    own = [nodes[place] for place in suspect.places]
    calls = [f"{n.op}({', '.join(f'{k}={v!r}' for k, v in n.attributes.items())})" for n in own]
    standing = "confirmed" if suspect.confirmed else "unconfirmed"
    where = f"{standing} blocker: {', '.join(node.op for node in own)}"
    written = _written(runner, piece, verdict, where, "\n".join(calls))
    finding = written.finding
    finding.count = len(suspect.everywhere) if len(own) == 1 else 1
    helps = runner.cut(suspect.places, static=True).verdict if piece.case.symbols else None
    finding.blocker = Blocker(
        nodes=[node.name for node in own],
        ops=[node.op for node in own],
        attributes=[node.attributes for node in own],
        module=own[-1].module,
        line=own[-1].line,
        confirmed=suspect.confirmed,
        static_helps=helps.outcome == "pass" if helps else None,
    )
    if len(own) == 1 and piece.text and (entry := match.entry_of(own[0], entries)):
        facts = match.facts_of(own[0], piece)
        if same := match.known_finding(entry, facts, verdict, runner.route.name, known):
            same.annotate(finding)
        finding.blocker.spec = entry.spec.name
        finding.workarounds = match.rewrites(entry, facts, own[0], piece, runner)
    return written


def _written(runner: Runner, piece: Piece, verdict: Verdict, where: str, call: str) -> Written:
    shapes = ", ".join(
        f"{name} {list(a.shape)}" for name, a in piece.case.runs[verdict.run].items()
    )
    finding = Finding(
        kind=verdict.outcome,  # type: ignore[arg-type]
        stage=verdict.stage,
        known=False,
        origin="example",
        condition=where,
        case=summary(piece.case),
        call=call,
        message=(f"at {shapes}: " if verdict.run else "") + verdict.message,
        signature=verdict.signature,
        raised_in=verdict.raised_in,
        count=1,
        difference=verdict.difference,
        emitted=verdict.emitted[:6000],
    )
    written = Written(finding, piece.case, "")
    written.script = _script(runner.route, piece, verdict, written.beside, runner.model.folder)
    return written


def _script(
    route: Route, piece: Piece, verdict: Verdict, beside: dict[str, bytes | Path], folder: str
) -> str:
    case = piece.case
    stored: dict[str, np.ndarray] = {}

    def spelled(array: np.ndarray) -> str:
        if array.size <= MOST_VALUES:
            return literal(array)
        stored[key := f"array{len(stored)}"] = array
        return f'stored["{key}"]'

    arrays = [
        f"example = [{', '.join(map(spelled, case.runs[0].values()))}]",
        f"feeds = [{', '.join(map(spelled, case.runs[verdict.run].values()))}]"
        if verdict.run
        else "feeds = example",
    ]
    if case.constants:
        items = (f"{name!r}: {spelled(array)}" for name, array in case.constants.items())
        arrays.append(f"constants = {{{', '.join(items)}}}")
    if stored:
        np.savez(file := io.BytesIO(), **stored)  # type: ignore[arg-type]
        beside[".npz"] = file.getvalue()
        arrays.insert(0, 'stored = np.load(Path(__file__).with_suffix(".npz"))')
    start, stages = ["import torch", piece.text], route.stages
    if piece.file:
        path, suffix = repr(piece.file), Path(piece.file).suffix.lower()
        if Path(piece.file).is_relative_to(folder):
            beside[suffix], path = Path(piece.file), f"Path(__file__).with_suffix({suffix!r})"
        start, stages = (
            [files.FORMATS[suffix].script.format(path)],
            files.stages_after(route, suffix),
        )
    job = Job([case], lambda: None, {}, hurry=False, folder="", emitted=verdict.emitted)
    lines = [
        f'"""{verdict.outcome} at {verdict.stage}. Exits non-zero while the fault exists."""',
        "import os",
        'os.environ["ORT_DISABLE_TELEMETRY"] = "1"',
        "from pathlib import Path",
        "import numpy as np",
        *start,
        *arrays,
        *check_lines(route, stages, job, verdict, lambda: piece.truth),
    ]
    return with_specials("\n".join(lines) + "\n")
