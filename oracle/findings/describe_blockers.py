"""A failed model, and each of its blockers, as findings with repro scripts."""

import io
from pathlib import Path
from typing import Any

import numpy as np

from oracle.core.finding import Blocker
from oracle.core.model import Node, Piece
from oracle.core.precision import DEFAULT
from oracle.core.verdict import Verdict
from oracle.execute.piece_runner import PieceRunner, subject_of
from oracle.findings.blockers import BlockerSearch, Candidate
from oracle.findings.describe import Described, finding_of
from oracle.findings.library_workarounds import LibraryWorkarounds
from oracle.findings.match import Matcher
from oracle.findings.script import MOST_VALUES, Script, literal
from oracle.frameworks.formats import format_of


def describe_whole(runner: PieceRunner, whole: Piece, repro: Piece, verdict: Verdict) -> Described:
    """`repro` is the model as its script has it."""
    described = _describe(runner, repro, verdict, "", "")
    described.finding = finding_of(whole.case, verdict, "the whole model", "")
    described.case = whole.case
    return described


def describe_blockers(
    runner: PieceRunner, search: BlockerSearch, project: Path | None, runs: bool
) -> list[Described]:
    """The confirmed ones first. Without `runs`, no worker is asked what would help."""
    matcher = Matcher(runner.framework, runner.source.case.precision, project)
    return [
        _blocker(runner, each, [search.nodes[p] for p in each.places], matcher, runs)
        for each in sorted(search.candidates, key=lambda each: not each.confirmed)
    ]


def _blocker(
    runner: PieceRunner,
    candidate: Candidate,
    own: list[Node],
    matcher: Matcher,
    runs: bool,
) -> Described:
    verdict, piece = candidate.tried
    assert piece is not None
    if runs and not piece.reference.runs:
        # It was cut only to be converted, and a workaround must be judged.
        piece = runner.piece(candidate.places)
    calls = [f"{n.op}({', '.join(f'{k}={v!r}' for k, v in n.attributes.items())})" for n in own]
    standing = "confirmed" if candidate.confirmed else "unconfirmed"
    where = f"{standing} blocker: {', '.join(node.op for node in own)}"
    described = _describe(runner, piece, verdict, where, "\n".join(calls))
    finding = described.finding
    finding.count = len(candidate.everywhere) if len(own) == 1 else 1
    is_dynamic = runs and piece.case.symbols
    helps = runner.cut(candidate.places, static=True).verdict if is_dynamic else None
    if helps and helps.outcome != "pass" and not (piece.text and helps.failed):
        # A file's graph still computes its shapes, which one that was exported static would not.
        helps = None
    finding.blocker = Blocker(
        nodes=[node.name for node in own],
        ops=[node.op for node in own],
        attributes=[node.attributes for node in own],
        module=own[-1].module,
        line=own[-1].line,
        confirmed=candidate.confirmed,
        static_helps=helps.outcome == "pass" if helps else None,
    )
    if len(own) == 1 and (entry := matcher.entry_of(own[0])):
        finding.blocker.spec = entry.spec.name
        if same := matcher.finding_of(own[0], verdict, runner.executor.route.name):
            same.annotate(finding)
    if runs and piece.case.precision == DEFAULT and piece.reference.runs:
        pair = (piece.case, piece.reference)
        library = LibraryWorkarounds(
            runner.executor, runner.framework, subject_of(piece), [pair], seconds=60
        )
        finding.workarounds = library.find(verdict)
    return described


def _describe(
    runner: PieceRunner, piece: Piece, verdict: Verdict, where: str, call: str
) -> Described:
    if piece.weights:
        piece.case.constants = dict(np.load(piece.weights))
    described = Described(finding_of(piece.case, verdict, where, call), piece.case)
    script = Script(
        runner.executor.route.name, runner.executor, piece.case, verdict, lambda: piece.reference
    )
    beside = "__import__('pathlib').Path(__file__).with_suffix({!r})".format
    stored: dict[str, Any] = {}

    def spell(array: np.ndarray) -> str:
        if array.size <= MOST_VALUES:
            return literal(array)
        stored[key := f"array{len(stored)}"] = array
        return f"np.load({beside('.npz')})[{key!r}]"

    if piece.file:
        form, path = format_of(piece.file), repr(piece.file)
        if Path(piece.file).is_relative_to(runner.model.folder):
            suffix = form.suffixes[0]
            described.beside[suffix], path = Path(piece.file), f"str({beside(suffix)})"
        described.script = script.of_file(form, path, spell)
    elif piece.text:
        described.script = script.of_op(piece.text, spell)
    if stored:
        np.savez(file := io.BytesIO(), **stored)
        described.beside[".npz"] = file.getvalue()
    return described
