"""Hold a shipped `run.py` to the eager model, with the audit's inputs and its tolerance."""

import copy
import itertools
import json
import runpy
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.audit.inputs import trials
from benchmarks.audit.records import Axis
from benchmarks.audit.tolerance import share_of_tolerance
from oracle.codegen.feeds import value_at
from oracle.core.calling import Steps, steps_of
from oracle.frameworks import live, pretrained

MOST_TRIALS = 14
# As many as a scheduler has. diffusers takes a timestep's sine in float32 even in a float64 model,
# so for a far larger one the tolerance would miss the source's own error.
TIMESTEPS = 1000


def audit(name: str, folder: Path) -> str:
    """In words: that it is right, or the first input on which it is not."""
    if pretrained.is_pretrained(name):
        model, example, dynamic = pretrained.load(name, trust=False)
    else:
        (model, example), dynamic = live.from_function(name, ""), []
    signature = live.signature_of(model, example)
    lengths = {each.input for each in dynamic if each.axis == 1}
    axes = [Axis(0), Axis(1)][: bool(dynamic) + (lengths == signature.inputs.keys())]
    shipped, double = (
        runpy.run_path(str(folder / "run.py"))["load"](),
        copy.deepcopy(model).double(),
    )
    outputs = json.loads((folder / "report.json").read_text())["outputs"]
    paths = [steps_of(each["model"].removeprefix("output")) for each in outputs]

    def call(function: Any, inputs: dict[str, np.ndarray], convert: Any) -> list[np.ndarray]:
        args, keywords = signature.bind([convert(each.copy()) for each in inputs.values()])
        with torch.no_grad():
            result = function(*args, **keywords)
        return [_as_real(np.asarray(value_at(result, path))) for path in paths]

    def source(inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
        if inputs.get("timestep", np.zeros(1)).max() >= TIMESTEPS:
            raise ValueError
        return call(model, inputs, torch.tensor)

    tried = 0
    every = [*trials(signature.inputs, axes, source)]
    for description, inputs in itertools.islice(every, 0, None, 1 + len(every) // MOST_TRIALS):
        try:
            single = source(inputs)
        except Exception:
            continue
        try:
            precise = call(double, inputs, _in_float64)
        except Exception:
            # Some models name float32 in their code.
            precise = single
        single, precise = _in_order(single, paths), _in_order(precise, paths)
        if _is_detections(paths) and not _are_near(single, precise):
            # Rounding decides which boxes there are.
            continue
        try:
            got, tried = _in_order(call(shipped, inputs, np.asarray), paths), tried + 1
        except Exception as error:
            return f"WRONG on {description}: {str(error)[:200]}"
        if [*map(np.shape, got)] != [*map(np.shape, single)]:
            return f"WRONG on {description}: other shapes"
        if (share := max(map(share_of_tolerance, got, single, precise))) > 1:
            return f"WRONG on {description}: {share:.3g} times the tolerance"
    return f"right on {tried} inputs"


def _as_real(array: np.ndarray) -> np.ndarray:
    """A file holds complex numbers as pairs on a last axis."""
    return np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" else array


def _is_detections(paths: list[Steps]) -> bool:
    return [0, "boxes"] in paths


def _in_order(outputs: list[np.ndarray], paths: list[Steps]) -> list[np.ndarray]:
    """Detections by their places in the image, since scores tie."""
    if not _is_detections(paths):
        return outputs
    boxes, labels = (outputs[paths.index([0, key])] for key in ("boxes", "labels"))
    order = np.argsort(boxes @ np.sqrt([2, 3, 5, 7]) + 1000 * labels)
    return [each[order] for each in outputs]


def _are_near(one: list[np.ndarray], other: list[np.ndarray]) -> bool:
    pairs = zip(one, other, strict=True)
    return all(a.shape == b.shape and np.allclose(a, b, atol=0.1) for a, b in pairs)


def _in_float64(array: np.ndarray) -> Any:
    return torch.tensor(array.astype("float64") if array.dtype.kind == "f" else array)
