"""Each route calls its backend as that backend's docs say, and its script makes the same call."""

import json
import os
from types import SimpleNamespace

import numpy as np
import pytest

from oracle.backends import coreml, routes
from oracle.codegen.stages import stage_lines
from oracle.core.case import Case
from oracle.route import Job, NoOutput
from oracle.stages.tf_model import FUNCTION

os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
BATCH = [(0, "batch")]


def numbers(*shape):
    """Small integers, whose sums and differences every kernel computes exactly."""
    return np.arange(1, 1 + np.prod(shape), dtype="float32").reshape(shape)


@pytest.fixture
def job(tmp_path):
    def make(function, inputs, symbols=None, **settings):
        case = Case({"precision": "float32"}, {}, [inputs], symbols or {})
        return Job([case], function, settings, fast=False, folder=str(tmp_path))

    return make


def convert(route, job, until=None):
    product = None
    for stage in routes()[route][1].stages[:until]:
        product = stage.run(product, job)
    return product


def run_script(route, job, feeds, stages=slice(None), **names):
    """The variables that the stages' lines leave."""
    chosen = routes()[route][1].stages
    module = "tensorflow" if chosen[0] is FUNCTION else "torch"
    framework = __import__(module)
    names |= {"np": np, "tf": framework, "torch": framework}
    names |= {"example": job.arrays(0), "feeds": feeds}
    names["op"] = lambda **inputs: job.function(framework, None, **inputs)
    names["call"] = lambda _, fed, constants: names["op"](**dict(zip(job.names, fed, strict=True)))
    names["constants"] = {}
    exec("\n".join(stage_lines(chosen, job)[stages]), names)
    return names


def check(outputs, expected):
    assert len(outputs) == len(expected)
    for got, want in zip(outputs, expected, strict=True):
        np.testing.assert_array_equal(got, want, strict=True)


def check_both(route, job, feeds, expected):
    check(convert(route, job)(feeds), expected)
    check(run_script(route, job, feeds)["outputs"], expected)


def test_tvm_is_told_which_onnx_sizes_are_equal(job):
    inputs = {"x": numbers(2, 3), "y": numbers(2, 3)}
    made = job(lambda tf, p, x, y: x - y, inputs, {"x": BATCH, "y": BATCH})
    x = numbers(5, 3)
    check_both("tf.onnx.tvm", made, [3 * x, x], [2 * x])


def test_tvm_is_told_that_an_onnx_size_is_zero(job):
    made = job(lambda tf, p, x: x + tf.zeros((0, 3)) + 1, {"x": numbers(0, 3)})
    check_both("tf.onnx.tvm", made, [numbers(0, 3)], [numbers(0, 3)])


@pytest.mark.parametrize("batch", ["2", '"2"'])
def test_tvm_gets_neither_the_listed_weights_nor_a_symbol_for_a_fixed_size(job, batch):
    from onnx import numpy_helper, parser, save

    model = parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 18]>'
        f"g (float[3] w, float[{batch}, 3] x) => (float[2, 3] y) {{ y = Sub(x, w) }}"
    )
    model.graph.initializer.append(numpy_helper.from_array(numbers(3), "w"))
    x = numbers(2, 3)
    # The file fixes the batch, so asking for a symbol must not make it one.
    made = job(None, {"x": x}, {"x": BATCH})
    save(model, product := f"{made.folder}/model.onnx")
    for stage in routes()["tf.onnx.tvm"][1].stages[-3:]:
        product = stage.run(product, made)
    check(product([x]), [x - numbers(3)])
    with pytest.raises(Exception, match="match_cast"):
        product([numbers(4, 3)])


def test_tvm_takes_a_tflite_model_at_the_traced_size_and_no_other(job):
    x, a = numbers(2, 3), numbers(3)
    made = job(lambda tf, p, x, a: (x - a, x + a, -x, x * a), {"x": x, "a": a}, {"x": BATCH})
    check_both("tf.tflite.tvm", made, [x, a], [x - a, x + a, -x, x * a])
    with pytest.raises(Exception, match="match_cast"):
        convert("tf.tflite.tvm", made)([numbers(1, 3), a])


@pytest.mark.parametrize(("pipeline", "fuses"), [("default", False), ("fused", True)])
def test_the_tvm_pipeline_is_a_setting(job, monkeypatch, pipeline, fuses):
    import tvm

    built, compile_ = [], tvm.compile
    monkeypatch.setattr(
        tvm, "compile", lambda *a, **k: built.append(compile_(*a, **k)) or built[-1]
    )
    x = numbers(2, 3)
    made = job(lambda tf, p, x: tf.abs(x - 3), {"x": x}, pipeline=pipeline)
    check_both("tf.onnx.tvm", made, [x], [abs(x - 3)])
    assert ["fused_" in each.as_text() for each in built] == [fuses, fuses]


def test_an_unknown_tvm_pipeline_is_refused(job):
    made = job(lambda tf, p, x: -x, {"x": numbers(3)}, pipeline="fuse")
    with pytest.raises(ValueError, match="fused"):
        convert("tf.onnx.tvm", made)


def test_litert_gives_an_empty_output_beside_a_full_one(job, monkeypatch):
    import tensorflow as tf

    monkeypatch.setattr(tf.lite, "Interpreter", None)
    x = numbers(2, 3)
    made = job(lambda tf, p, x: (x[:, 2:1], x + x), {"x": x}, {"x": BATCH})
    x = numbers(4, 3)
    check_both("tf.tflite", made, [x], [numbers(4, 0), x + x])


def test_an_exported_program_tells_core_ml_its_own_inputs(job, monkeypatch):
    import coremltools as ct

    calls, real = [], ct.convert
    monkeypatch.setattr(ct, "convert", lambda *a, **k: calls.append(k) or real(*a, **k))
    monkeypatch.setattr(coreml, "NATIVE", False)
    scalar = np.array(2, "float32")
    made = job(lambda torch, p, x, a: x - a, {"x": numbers(2, 3), "a": scalar}, {"x": BATCH})
    x = numbers(5, 3)
    check(convert("torch.export.coreml", made)([x, scalar]), [x - 2])
    run_script("torch.export.coreml", made, [], slice(-1))
    route, script = calls
    del route["package_dir"], script["package_dir"]
    assert route == script and "inputs" not in route


def stand_in(converted, predict):
    """The converted model, with a stand-in for the runtime that only macOS has."""
    return SimpleNamespace(
        get_spec=converted.get_spec, _mil_program=converted._mil_program, predict=predict
    )


def test_only_a_scalar_loses_the_axis_that_core_ml_gives_it(job, monkeypatch):
    monkeypatch.setattr(coreml, "NATIVE", True)
    x = numbers(3)
    made = job(lambda tf, p, x: (tf.reduce_sum(x), tf.reduce_max(x, keepdims=True)), {"x": x})
    converted, order = convert("tf.coreml", made, -1)
    results = dict(zip(order, np.array([[6], [3]], "float32"), strict=True))
    native = stand_in(converted, lambda feeds, state: dict(results))
    expected = [np.array(6, "float32"), np.array([3], "float32")]
    load = routes()["tf.coreml"][1].stages[-1]
    check(load.run((native, order), made)([x]), expected)
    names = run_script("tf.coreml", made, [x], slice(-1)) | {"product": (native, order)}
    exec(stage_lines([load], made)[0], names)
    check(names["outputs"], expected)


def test_core_ml_is_not_blamed_for_a_size_below_a_files_range(job, monkeypatch):
    monkeypatch.setattr(coreml, "NATIVE", True)
    made = job(lambda torch, p, x: x + x, {"x": numbers(2, 3)}, {"x": BATCH})
    made.cases[0].ranges = {"batch": (2, 8)}
    converted, _ = convert("torch.export.coreml", made, -1)
    (output,) = converted.get_spec().description.output
    native = stand_in(converted, lambda feeds, state: {output.name: 2 * sum(feeds.values())})
    run = routes()["torch.export.coreml"][1].stages[-1].run((native, None), made)
    check(run([numbers(3, 3)]), [2 * numbers(3, 3)])
    assert run([numbers(1, 3)]) == [NoOutput("unverified", "the model declares no size below 2")]


def test_tf2onnx_skips_an_optimiser_that_raises_as_it_does_by_default(job):
    # Its optimiser for Einsum does not take an ellipsis.
    made = job(lambda tf, p, x: tf.einsum("...ij,...jk->...ik", x, x), {"x": numbers(1, 2, 2)})
    check_both("tf.onnx.ort", made, [numbers(1, 2, 2)], [numbers(1, 2, 2) @ numbers(1, 2, 2)])


def test_openvinos_file_is_right_with_the_option_that_is_stated(job, tmp_path):
    import openvino as ov

    # These sums are exact in float32, and bfloat16 cannot even hold their terms.
    x = numbers(4, 4) + 1000
    made = job(lambda torch, p, x: torch.nn.functional.linear(x, x, x[0]), {"x": x})
    made.output = str(tmp_path)
    runner = convert("torch.openvino", made)
    check(runner([x]), [x @ x.T + x[0]])
    (limit,) = runner.limits
    stated = json.loads(limit[limit.index("{") : limit.index("}") + 1])
    compiled = ov.Core().compile_model(tmp_path / "model.xml", "CPU", stated)
    check([compiled(x)[0]], [x @ x.T + x[0]])
