"""A limit in a file is the user's range, or else is stated. None of ours fails a right model."""

import numpy as np
import pytest
import torch
from calling import assert_gives, case_of, exported, numbers, run_file

BATCH = {"x": [(0, "batch")]}
COREML = ["torch.coreml", "torch.export.coreml"]


def batches(*sizes, **fields):
    return case_of(*({"x": numbers(size, 3)} for size in sizes), symbols=BATCH, **fields)


def doubled(case):
    return [[2 * run["x"]] for run in case.runs]


@pytest.fixture(scope="module")
def double(tmp_path_factory):
    return exported(tmp_path_factory.mktemp("double"), lambda x: x + x, numbers(8, 3), dynamic=[0])


@pytest.mark.parametrize(
    ("fields", "settings", "most", "is_stated"),
    [
        ({}, {}, 6, True),
        ({}, {"max_size": "40"}, 40, True),
        ({"ranges": {"batch": (1, 5)}}, {"max_size": "40"}, 5, False),
    ],
)
def test_executorch_takes_an_example_batch_of_1_and_sizes_up_to_its_limit(
    double, tmp_path, fields, settings, most, is_stated
):
    from executorch.runtime import Runtime

    case = batches(1, 3, **fields)
    result = run_file(double, "torch.executorch", case, settings=settings, output=str(tmp_path))
    assert_gives(result, *doubled(case))
    stated = (
        f"the file takes sizes up to {most} on axis 0 of x: "
        "for another limit, convert with --dynamic x:0=LEAST..MOST"
    )
    assert result.limits == ([stated] if is_stated else [])
    program = Runtime.get().load_program(tmp_path / "model.pte")
    assert program.load_method("forward").execute([torch.ones(most, 3)])[0].shape == (most, 3)
    with pytest.raises(RuntimeError):
        program.load_method("forward").execute([torch.ones(most + 1, 3)])


def test_executorch_keeps_a_size_that_is_the_sum_of_two_of_which_one_may_be_0(tmp_path):
    def inputs(past, new):
        return {"past": numbers(past), "new": numbers(new), "mask": numbers(past + new)}

    def masked(past, new, mask):
        return torch.cat([past, new]) * mask

    file = exported(tmp_path, masked, *inputs(2, 3).values(), dynamic=[0, 0, 0])
    runs = [inputs(0, 1), inputs(4, 1), inputs(1, 5)]
    case = case_of(*runs, symbols={name: [(0, name)] for name in runs[0]})
    expected = [[np.concatenate([x["past"], x["new"]]) * x["mask"]] for x in runs]
    assert_gives(run_file(file, "torch.executorch", case), *expected)


def declared_range(folder):
    import coremltools as ct

    (x,) = ct.utils.load_spec(str(folder / "model.mlpackage")).description.input
    allowed = x.type.multiArrayType.shapeRange.sizeRanges[0]
    return allowed.lowerBound, allowed.upperBound


@pytest.mark.parametrize("route", COREML)
def test_core_ml_takes_a_size_of_1_and_a_long_input_and_states_its_range(double, tmp_path, route):
    case = batches(80_000, 1)
    result = run_file(double, route, case, output=str(tmp_path))
    assert_gives(result, *doubled(case))
    least, most = declared_range(tmp_path)
    assert least == 1 and most >= 80_000
    assert f"sizes from 1 to {most} on axis 0 of x" in result.limits[0]


@pytest.mark.parametrize("route", COREML)
@pytest.mark.parametrize("sizes", [(1, 100_000), (3, 9)])
def test_core_mls_range_is_the_users(double, tmp_path, route, sizes):
    case = batches(4, ranges={"batch": sizes})
    result = run_file(double, route, case, output=str(tmp_path))
    assert_gives(result, *doubled(case))
    assert (declared_range(tmp_path), result.limits) == (sizes, [])


@pytest.mark.parametrize("route", ["ort", "tvm", "openvino", "iree"])
def test_an_onnx_size_of_minus_1_is_dynamic(tmp_path, route):
    import onnx

    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 18]>'
        "g (float[2, 3] x) => (float[2, 3] y) { half = Relu(x) y = Add(half, half) }"
    )
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.shape.dim[0].dim_value = -1
    onnx.save(model, tmp_path / "source.onnx")
    case = batches(2, 5, 1)
    assert_gives(run_file(tmp_path / "source.onnx", f"torch.onnx.{route}", case), *doubled(case))
