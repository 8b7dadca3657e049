"""A failed model, and each of its blockers, as findings with repro scripts."""

import dataclasses
import io
import math
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from oracle.core.finding import Blocker, Finding
from oracle.core.model import Captured, Piece
from oracle.core.verdict import Verdict
from oracle.execute.executor import Executor
from oracle.execute.model_runner import ModelRunner, subject_of
from oracle.findings.blockers import Culprit
from oracle.findings.component import attribute
from oracle.findings.describe import Described, finding_of
from oracle.findings.library_workarounds import LibraryWorkarounds
from oracle.findings.match import Matcher
from oracle.findings.script import MOST_VALUES, Script, literal
from oracle.findings.search import Suspect
from oracle.frameworks.formats import format_of


def describe_whole(runner: ModelRunner, whole: Piece, repro: Piece, verdict: Verdict) -> Described:
    """`repro` is the model as its script has it."""
    described = _describe(runner, repro, verdict, "", "")
    described.finding = finding_of(whole.case, verdict, "the whole model", "")
    described.case = whole.case
    return described


def describe_refusals(captured: Captured, verdict: Verdict) -> list[Described]:
    """Each but the first shows only once those before it are mended."""
    found = []
    for each in captured.refusals if verdict.stage == "export" else ():
        own = replace(verdict, outcome="unsupported", message=each.message)
        finding = finding_of(captured.example, own, f"confirmed blocker: {each.kind}", "")
        finding.blocker = Blocker(
            nodes=[],
            ops=[],
            attributes=[],
            module="",
            line=each.line,
            confirmed=True,
            static_helps=None,
        )
        finding.blocker.remedy = each.remedy
        found.append(Described(finding, captured.example))
    return found


def describe_blocker(culprit: Culprit, matcher: Matcher, runs: bool) -> Described:
    """Without `runs`, no worker is asked whose fault it is, or what would help."""
    suspect = culprit.suspect
    own, verdict, piece, runner = (
        suspect.nodes,
        suspect.verdict,
        suspect.piece,
        suspect.cutter.runner,
    )
    if runs and not piece.reference.runs:
        # It was cut only to be converted, and a workaround must be judged.
        piece = suspect.cutter.piece(suspect.places)
    calls = [f"{n.op}({', '.join(f'{k}={v!r}' for k, v in n.attributes.items())})" for n in own]
    standing = "confirmed" if culprit.confirmed else "unconfirmed"
    where = f"{standing} blocker: {', '.join(node.op for node in own)}"
    described = _describe(runner, piece, verdict, where, "\n".join(calls))
    finding = described.finding
    finding.count = len(culprit.everywhere) if len(own) == 1 else 1
    finding.blocker = Blocker(
        nodes=[node.name for node in own],
        ops=[node.op for node in own],
        attributes=[node.attributes for node in own],
        module=f"inside {suspect.around.name}" if suspect.around else own[-1].module,
        line=own[-1].line,
        confirmed=culprit.confirmed,
        static_helps=_static_helps(suspect) if runs and piece.case.symbols else None,
    )
    if len(own) == 1 and (entry := matcher.entry_of(own[0])):
        finding.blocker.spec = entry.spec.name
    _name_the_cause(finding, suspect, matcher, piece if runs else None)
    if runs and piece.reference.runs:
        pair, source = (piece.case, piece.reference), runner.format.framework
        library = LibraryWorkarounds(runner.executor, source, subject_of(piece), [pair], seconds=60)
        finding.workarounds = library.find(verdict)
    return described


def _static_helps(suspect: Suspect) -> bool | None:
    cutter = dataclasses.replace(suspect.cutter, deadline=math.inf)
    verdict = cutter.run(suspect.places, static=True).verdict
    # A file's graph still computes its shapes, which one that was exported static would not.
    is_telling = verdict.outcome == "pass" or (suspect.piece.text and verdict.failed)
    return verdict.outcome == "pass" if is_telling else None


def _name_the_cause(
    finding: Finding, suspect: Suspect, matcher: Matcher, piece: Piece | None
) -> None:
    """A known one, or else the component. With no `piece`, there are no experiments."""
    executor, verdict = suspect.cutter.runner.executor, suspect.verdict
    route = executor.route
    known = matcher.finding_among(suspect.nodes, verdict, route.name)
    if piece and not known:

        def again(changed: Executor) -> Verdict:
            return changed.alone(subject_of(piece), piece.case, piece.reference)

        passed = format_of(piece.file).passed_stages(route) if piece.file else 1
        attribute(finding, executor, verdict, again, passed)
        known = matcher.finding_among(suspect.nodes, verdict, route.name, finding.component)
    if known:
        known.annotate(finding)


def _describe(
    runner: ModelRunner, piece: Piece, verdict: Verdict, where: str, call: str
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
        if Path(piece.file).is_relative_to(runner.worker.folder):
            suffix = form.suffixes[0]
            described.beside[suffix], path = Path(piece.file), f"str({beside(suffix)})"
        described.script = script.of_file(form, path, spell)
    elif piece.text:
        described.script = script.of_op(piece.text, spell)
    if stored:
        np.savez(file := io.BytesIO(), **stored)
        described.beside[".npz"] = file.getvalue()
    return described
