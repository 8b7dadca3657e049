"""A runtime that keeps state is reset before each run, and keeps it within one."""

import numpy as np
import pytest
import torch
from calling import assert_gives, case_of, exported, numbers, run_file

from oracle.backends import routes
from oracle.core.experiment import Experiment

X = numbers(2)
FIRST = np.float32([5, 7])
# The same input three times: from a reset, from a reset, and after two earlier calls.
CALLS = case_of({"x": X}, {"x": X}, {"x": X}, history={2: [0, 1]})
STATEFUL = [name for name, (_, route) in routes().items() if route.keeps_state]


class Total(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.tensor(FIRST))
        # Its name starts as the other's does, and it is never written to.
        self.register_buffer("total_scale", torch.tensor([2.0, 2.0]))

    def forward(self, x):
        self.total.add_(x)
        return self.total * self.total_scale, self.total


def totals(*counts):
    return [[2 * (FIRST + count * X), FIRST + count * X] for count in counts]


@pytest.mark.parametrize("route", STATEFUL)
def test_a_buffer_starts_at_its_first_value_and_is_carried(tmp_path, route):
    result = run_file(exported(tmp_path, Total(), X), route, CALLS, output=str(tmp_path))
    assert_gives(result, *totals(1, 1, 3))
    assert "total " in result.limits[-1] and "to start afresh" in result.limits[-1]


@pytest.mark.parametrize("experiment", [Experiment(4), Experiment(2, "torch")])
def test_an_experiment_is_reset_too(tmp_path, experiment):
    from oracle.backends.independent import stages_of
    from oracle.route import Job

    job, product = Job([CALLS], print, {}), torch.export.load(exported(tmp_path, Total(), X))
    for stage in stages_of(routes()["torch.executorch"][1], experiment)[2:]:
        product = stage.run(product, job)
    product([X])
    product.reset()
    np.testing.assert_array_equal(product([X]), totals(1)[0])


def test_a_core_ml_state_is_carried(tmp_path):
    class Half(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.zeros(2))

        def forward(self, x):
            return self.total.add_(x) * 2

    file, settings = exported(tmp_path, Half(), X), {"target": "iOS18"}
    result = run_file(file, "torch.export.coreml", CALLS, settings=settings)
    assert_gives(result, [2 * X], [2 * X], [6 * X], tolerance=1e-2)
    assert "make_state()" in result.limits[0]


def tflite_file(folder, module, shape):
    import tensorflow as tf

    function = tf.function(lambda x: module(x), [tf.TensorSpec(shape, name="x")])
    converter = tf.lite.TFLiteConverter.from_concrete_functions(
        [function.get_concrete_function()], module
    )
    (folder / "model.tflite").write_bytes(converter.convert())
    return folder / "model.tflite"


@pytest.mark.parametrize("experiment", [None, Experiment(4)])
def test_litert_resets_a_variable_that_the_model_assigns_to(tmp_path, experiment):
    import tensorflow as tf

    class Sum(tf.Module):
        def __init__(self):
            self.total = tf.Variable(FIRST)

        def __call__(self, x):
            return self.total.assign_add(x) * 2

    result = run_file(tflite_file(tmp_path, Sum(), [2]), "tf.tflite", CALLS, experiment=experiment)
    assert_gives(result, *(outputs[:1] for outputs in totals(1, 1, 3)))
    assert "make a new interpreter" in result.limits[0]


def fused_lstm(path):
    """One cell, whose weights are all 1 and whose biases are 0. Keras 3 no longer fuses one."""
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema

    def tensor(name, shape, buffer=0, **fields):
        return schema.TensorT(name=name, shape=shape, buffer=buffer, **fields)

    tensors = [tensor("x", [1, 1, 1]), tensor("weight", [1, 1], 1), tensor("bias", [1], 2)]
    tensors += [tensor(name, [1, 1], isVariable=True) for name in ("hidden", "cell")]
    kind = schema.BuiltinOperator.UNIDIRECTIONAL_SEQUENCE_LSTM
    op = schema.OperatorT(
        inputs=[0, *[1] * 8, *[-1] * 3, *[2] * 4, -1, -1, 3, 4, *[-1] * 4],
        outputs=[5],
        builtinOptionsType=schema.BuiltinOptions.UnidirectionalSequenceLSTMOptions,
        builtinOptions=schema.UnidirectionalSequenceLSTMOptionsT(
            fusedActivationFunction=schema.ActivationFunctionType.TANH
        ),
    )
    graph = schema.SubGraphT([*tensors, tensor("y", [1, 1, 1])], [0], [5], [op])
    values = [None, *(np.float32([each]).view("uint8") for each in (1, 0))]
    codes = [schema.OperatorCodeT(deprecatedBuiltinCode=kind, builtinCode=kind)]
    model = schema.ModelT(3, codes, [graph], buffers=[*map(schema.BufferT, values)])
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())
    return path


def test_litert_resets_a_fused_lstm(tmp_path):
    x = numbers(1, 1, 1)
    gate = 1 / (1 + np.exp(-x))
    hidden = gate * np.tanh(gate * np.tanh(x))
    result = run_file(
        fused_lstm(tmp_path / "lstm.tflite"), "tf.tflite", case_of({"x": x}, {"x": x})
    )
    assert_gives(result, [hidden], [hidden], tolerance=1e-6)
    assert "reset_all_variables()" in result.limits[0]
