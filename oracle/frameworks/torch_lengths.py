"""Whether a trace is right beyond a branch on how many rows a threshold has kept.

No input may be known that takes the other side, so the module is made to take it.
"""

import ast
import re
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import torch

from oracle.core.model import Arrays
from oracle.frameworks.refusals import patch
from oracle.frameworks.refusals.edits import SourceEdit, explicit_reshapes, span_of
from oracle.frameworks.source_model import SourceModel
from oracle.frameworks.torch_branches import CHOOSING, TracedBranches, own_line
from oracle.frameworks.torch_live import Flat, LiveModule
from oracle.frameworks.torch_models import ScriptModel
from oracle.frameworks.torch_state import state_restored
from oracle.judge.compare import compare
from oracle.judge.model_bound import expect_roughly
from oracle.stages.torch_private import intercepted

TRACING = re.compile(r"[\w.]*(is_tracing|is_in_onnx_export)\(\)")
# The most selections that are also emptied one at a time.
MOST_ALONE = 8
# What `len` is made to say, to see whether a trace depends on that.
OTHER_LENGTHS = (lambda n: n + 1, lambda n: 0, lambda n: 1, lambda n: n + 4096)


def traced(live: LiveModule, inputs: Arrays, as_len: Callable[[int], int] = int) -> TracedBranches:
    with state_restored(live.module):
        tensors = [*map(torch.tensor, inputs.values())]
        return TracedBranches(Flat(live.module, live.call), tensors, as_len)


def frozen_line(live: LiveModule, inputs: Arrays, branches: TracedBranches, file: str) -> str:
    """The first line beyond which the trace in `file` may be wrong. Empty if there is none."""
    if branches.line:
        return branches.line
    if branches.counting_line and _holds_a_length(live, inputs, branches):
        return branches.counting_line
    for line, frame in {own_line(each): each for each in branches.on_lengths}.items():
        if not _is_only_a_shortcut(live, inputs, frame):
            return line
    if branches.on_emptiness and not _is_right_when_empty(live, file, inputs):
        return own_line(branches.on_emptiness[0])
    return ""


def edits_for_no_rows(branches: TracedBranches) -> list[SourceEdit]:
    """Such a branch often only spares a reshape, which cannot infer a size from no elements."""
    found = [
        edit
        for frame in branches.on_emptiness
        for branch in _branches_at(frame)
        for edit in explicit_reshapes(frame.filename, branch)
    ]
    return [*dict.fromkeys(found)]


class EmptySelections:
    """Runs a model as if its thresholds had kept nothing: all of them, or only one."""

    def __init__(self, model: SourceModel, inputs: Arrays, only: int | None = None) -> None:
        self._only, self.count = only, 0
        # In this mode an op arrives whole, and not as those that it is made of.
        with torch.inference_mode(), intercepted(self._call):
            self.outputs = model.run(inputs)

    def _call(self, op: Any, args: Any, keywords: Any) -> Any:
        name = op.overloadpacket.__name__
        if name == "index" and any(map(_is_mask, args[1])) and self._is_meant():
            return op(args[0], [torch.zeros_like(x) if _is_mask(x) else x for x in args[1]])
        result = op(*args, **keywords)
        gives_places = name == "nonzero_numpy" or (name == "where" and len(args) == 1)
        if gives_places and self._is_meant():
            return [each[:0] for each in result]
        if name in CHOOSING and torch.is_tensor(result) and self._is_meant():
            return result[:0]
        return result

    def _is_meant(self) -> bool:
        self.count += 1
        return self._only in (None, self.count - 1)


def _holds_a_length(live: LiveModule, inputs: Arrays, branches: TracedBranches) -> bool:
    try:
        return any(traced(live, inputs, each).ops != branches.ops for each in OTHER_LENGTHS)
    except Exception:
        return True


def _is_right_when_empty(module: SourceModel, file: str, inputs: Arrays) -> bool:
    try:
        trace = ScriptModel(file)
        own, other = (EmptySelections(each, inputs) for each in (module, trace))
        agrees = _agree(own.outputs, other.outputs)
        # Their selections can be paired only if the trace runs the module's own code.
        for only in range(own.count if own.count == other.count <= MOST_ALONE else 0):
            try:
                right = EmptySelections(module, inputs, only).outputs
            except Exception:
                # It must keep as many rows as another, as where one mask is used twice.
                continue
            agrees = agrees and _agree(right, EmptySelections(trace, inputs, only).outputs)
    except Exception:
        return False
    return agrees


def _is_only_a_shortcut(module: SourceModel, inputs: Arrays, frame: traceback.FrameSummary) -> bool:
    """Whether the author has kept a trace to one side, and the module gives the same on both."""
    for test in (each.test for each in _branches_at(frame)):
        results = []
        for side in ("True", "False") if _is_fixed_in_a_trace(test) else ():
            forced = SourceEdit(frame.filename, span_of(test), "", "", side)
            with suppress(Exception), patch.applied([forced]):
                results.append(module.run(inputs))
        return len(results) == 2 and _agree(*results)
    return False


def _branches_at(frame: traceback.FrameSummary) -> Iterator[ast.If]:
    for node in ast.walk(patch.tree_of(frame.filename)):
        if isinstance(node, ast.If):
            first, _, last, _ = span_of(node.test)
            yield from [node] if first <= (frame.lineno or 0) <= last else []


def _is_fixed_in_a_trace(test: ast.expr) -> bool:
    if not isinstance(test, ast.BoolOp):
        return False
    start = "not " if isinstance(test.op, ast.And) else ""
    return any(re.fullmatch(start + TRACING.pattern, ast.unparse(each)) for each in test.values)


def _is_mask(index: Any) -> bool:
    return index is not None and index.dtype is torch.bool


def _agree(right: Arrays, other: Arrays) -> bool:
    """In any order of the rows, since two ways to select them may break a tie differently."""
    wanted, found = ([np.sort(np.atleast_1d(x), 0) for x in y.values()] for y in (right, other))
    return not compare([expect_roughly("", each) for each in wanted], found, {}).failed
