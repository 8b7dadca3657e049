"""An ONNX graph of several cases as a model for each, in the layout of ONNX's backend tests."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from oracle.core.case import Case
from oracle.core.verdict import Expected, Reference
from oracle.route import Job
from oracle.stages.onnx_files import ONNX_FILE


def as_tests(
    serialised: bytes, cases: list[Case], references: Sequence[Reference]
) -> Iterator[dict[str, bytes]]:
    """The files of each case. It has none if its nodes cannot be told from the others'."""
    import onnx
    import onnx_ir

    whole = onnx.load_from_string(serialised)
    model, names, first = onnx_ir.from_proto(whole), iter(Job(cases, print, {}).names), 0
    for case, reference in zip(cases, references, strict=True):
        own_names = {next(names): name for name in case.runs[0]}
        outputs = range(first, first := first + len(reference.runs[0]))
        part = _part_of(model, own_names, outputs) if len(cases) > 1 else whole
        if part is None:
            yield {}
        else:
            yield {ONNX_FILE.file: part.SerializeToString(), **_data_sets(part, case, reference)}


def as_text(serialised: bytes) -> str:
    """In ONNX's textual syntax. Empty if that would lose something, such as a weight's digits."""
    import onnx

    def contents(model: Any) -> list[Any]:
        weights = (onnx.numpy_helper.to_array(each) for each in model.graph.initializer)
        return [onnx.printer.to_text(model), *(each.tobytes() for each in weights)]

    model = onnx.load_from_string(serialised)
    text = onnx.printer.to_text(model)
    try:
        return text if contents(onnx.parser.parse_model(text)) == contents(model) else ""
    except (onnx.parser.ParseError, ValueError, IndexError):
        return ""


def _part_of(model: Any, names: dict[str, str], outputs: range) -> Any:
    """`names` has each input's name in the model, and in the part."""
    import onnx_ir
    from onnx_ir.passes.common import NameFixPass

    inputs = [each for each in model.graph.inputs if each.name in names]
    try:
        graph = onnx_ir.convenience.extract(
            model.graph, inputs, [model.graph.outputs[place] for place in outputs]
        )
    except ValueError:
        return None
    for each in graph.inputs:
        each.name = names[each.name]
    part = onnx_ir.Model(graph, ir_version=model.ir_version, functions=model.functions.values())
    NameFixPass()(part)
    return onnx_ir.to_proto(part)


def _data_sets(model: Any, case: Case, reference: Reference) -> dict[str, bytes]:
    """That layout has one answer and one tolerance, so a case with more than that gets no data."""
    from onnx import numpy_helper

    expected = [each for run in reference.runs for each in run]
    is_whole = len(reference.runs[0]) == len(model.graph.output)
    if not (is_whole and all(map(_has_one_answer, expected))):
        return {}
    files, fed = {}, [each.name for each in model.graph.input if each.name in case.runs[0]]
    for run, (inputs, outputs) in enumerate(zip(case.runs, reference.runs, strict=True)):
        with np.errstate(over="ignore"):
            results = [each.value.astype(each.dtype) for each in outputs]
        sides = {
            "input": [(inputs[name], name) for name in fed],
            "output": zip(results, (each.name for each in model.graph.output), strict=True),
        }
        for side, tensors in sides.items():
            for place, (array, name) in enumerate(tensors):
                data = numpy_helper.from_array(array, name).SerializeToString()
                files[f"test_data_set_{run}/{side}_{place}.pb"] = data
    return files | {"data.json": json.dumps(tolerances(expected)).encode()}


def tolerances(expected: Sequence[Expected]) -> dict[str, float]:
    """For `assert_allclose`: the widest of the bounds, and one rounding of the right value."""
    floats = [each for each in expected if each.value.dtype.kind == "f"]
    bounds = [each.bound.max(initial=0, where=np.isfinite(each.bound)) for each in floats]
    steps = [np.finfo(each.dtype).eps for each in floats]
    return {"rtol": float(max(steps, default=0)), "atol": float(max(bounds, default=0))}


def _has_one_answer(expected: Expected) -> bool:
    """An alternative that is only the same value, rounded, is no other answer."""
    if expected.value.dtype.kind != "f":
        return not expected.alternatives and bool(np.isfinite(expected.bound).all())
    limits = tolerances([expected])
    return bool(np.isfinite(expected.bound).all()) and all(
        np.allclose(each, expected.value, limits["rtol"], limits["atol"], equal_nan=True)
        for each in expected.alternatives
    )
