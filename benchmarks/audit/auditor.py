"""Holds converted files to their sources, in a process that cannot import the oracle.

It reads a pair and its folder as two lines of standard input, and answers with one line of JSON.
"""

import json
import os
import sys
import traceback
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from . import runtimes
from .inputs import trials
from .records import NOT_AUDITED, RIGHT, WRONG, Audit, Pair
from .sources import Arrays, Model, Source
from .tolerance import share_of_tolerance

OPENVINO_FLOAT32 = {"INFERENCE_PRECISION_HINT": "f32"}


def audit(pair: Pair, folder: Path) -> Audit:
    report = json.loads((folder / "report.json").read_text())
    if (backend := report["backend"]) not in runtimes.LOADERS:
        return Audit(NOT_AUDITED, [f"runtimes.py has no loader for {backend}"])
    source = Source(pair.file, pair.name, is_torch=pair.route.startswith("torch."))
    found = _compare(
        pair, source, lambda: _with_state(runtimes.LOADERS[backend](folder), report, folder)
    )
    if backend == "openvino" and found.verdict == WRONG:
        # Some CPUs default to bfloat16. The file stays wrong, but this tells whether that is why.
        hinted = _compare(
            pair,
            source,
            lambda: _with_state(runtimes.openvino(folder, OPENVINO_FLOAT32), report, folder),
        )
        found.hinted_verdict, found.hinted_problems = hinted.verdict, hinted.problems
    return found


def _with_state(model: Model, report: dict[str, Any], folder: Path) -> Model:
    """State that the runtime does not keep comes after the inputs, and after the outputs."""
    passed = [each["model"] for each in report["state"] if each.get("input") is not None]
    files = [folder / "state" / f"{name.replace('.', '_')}.npy" for name in passed]
    state = {each.stem: np.load(each) for each in files}

    def run(inputs: Arrays) -> list[np.ndarray]:
        outputs, count = model(inputs | state), len(report["outputs"])
        state.update(zip([*state], outputs[count:], strict=False))
        return outputs[:count] if report["state"] else outputs

    return run


def _compare(pair: Pair, source: Source, load: Callable[[], Model]) -> Audit:
    """All three models get the same calls in the same order, so any state must agree too."""
    try:
        converted = load()
    except Exception as error:
        return Audit(WRONG, [f"the file does not load: {_one_line(error)}"])
    single, double = source.fresh("float32"), source.fresh("float64")
    found = Audit(RIGHT)
    for description, inputs in trials(source.example, pair.dynamic, source.fresh("float32")):
        try:
            expected = single(inputs)
        except Exception:
            if inputs is source.example:
                raise
            found.skipped += 1
            continue
        precise = double(inputs)
        found.tried += 1
        # If the runtime crashes, the log ends with the input that did it.
        print(f"{pair.name} on {pair.route}: {description}", file=sys.stderr, flush=True)
        try:
            outputs = converted({name: array.copy() for name, array in inputs.items()})
        except Exception as error:
            found.problems.append(f"{description}: refused: {_one_line(error)}")
            continue
        if _forms(outputs) != _forms(expected):
            found.problems.append(f"{description}: gave {_forms(outputs)} for {_forms(expected)}")
            continue
        share = max(map(share_of_tolerance, outputs, expected, precise))
        found.worst = max(found.worst, share)
        if share > 1:
            found.problems.append(f"{description}: off by {share:.3g} times the tolerance")
    if found.problems:
        found.verdict = WRONG
    return found


def _forms(arrays: list[np.ndarray]) -> str:
    return ", ".join(f"{each.dtype}{list(each.shape)}" for each in arrays)


def _one_line(error: Exception) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:400]


def serve() -> None:
    # With this entry, Python refuses any import of the package or of a module in it.
    sys.modules["oracle"] = None
    # Runtimes print to standard output, so the answers get a descriptor of their own.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    while line := sys.stdin.readline():
        pair, folder = Pair.from_json(line), Path(sys.stdin.readline().rstrip("\n"))
        try:
            found = audit(pair, folder)
        except Exception as error:
            traceback.print_exc()
            found = Audit(NOT_AUDITED, [_one_line(error)])
        print(json.dumps(asdict(found)), file=answers, flush=True)


if __name__ == "__main__":
    serve()
