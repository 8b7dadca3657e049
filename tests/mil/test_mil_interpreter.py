"""How the interpreter walks a program: problems, declared types, custom kernels, loading."""

import inspect
import subprocess
import sys

import numpy as np
import pytest

from oracle.mil import Invalid, Unverified, interpret, interpreter, load, register_kernel
from oracle.mil.registry import KERNELS

ONES = np.ones((2, 3), np.float32)


@pytest.fixture
def restore_kernels():
    saved = dict(KERNELS)
    yield
    KERNELS.clear()
    KERNELS.update(saved)


def test_importing_loads_no_framework():
    code = "import sys, oracle.mil; sys.exit('coremltools' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_problem_poisons_only_the_outputs_that_depend_on_it(run, mb):
    def body(x, i):
        noise = mb.random_uniform(shape=[2])
        outside = mb.gather(x=x, indices=i)
        both = mb.add(x=noise, y=outside)
        return mb.relu(x=noise), mb.relu(x=x), mb.relu(x=outside), both

    unknown, fine, invalid, both = run(body, x=[-1.0, 2.0], i=[0, 2])
    assert isinstance(unknown, Unverified) and "random_uniform" in unknown.reason
    assert fine.tolist() == [0, 2]
    assert isinstance(invalid, Invalid) and invalid.reason == "gather: index 2 is outside [0, 2)"
    assert both is invalid


def test_a_feed_outside_the_declared_shape_is_invalid(build, mb):
    program = build(lambda x, y: (mb.relu(x=x), mb.relu(x=y)), {"x": ONES, "y": ONES})
    frozen, fine = interpret(program, {"x": np.ones((5, 3)), "y": ONES})
    assert isinstance(frozen, Invalid)
    assert frozen.reason == "input x: shape (5, 3), but the program declares (2, 3)"
    assert np.array_equal(fine, ONES)


@pytest.mark.parametrize("shape", [(1, 1), (7, 2), (0, 3)])
def test_a_symbolic_dimension_takes_any_size(build, mb, shape):
    program = build(lambda x: mb.reduce_sum(x=x, axes=[1]), {"x": ONES}, dynamic=True)
    assert interpret(program, {"x": np.ones(shape)})[0].tolist() == [shape[1]] * shape[0]


def test_float16_rounds_once_per_op(run, mb):
    def body(x):
        one = np.float16(1)
        return mb.reduce_sum(x=x), mb.add(x=mb.add(x=x, y=one), y=one)

    total, stepwise = run(body, x=np.array([2048, 1, 1], np.float16))
    assert total.dtype == np.float16 and total == 2050
    assert stepwise[0] == 2048


@pytest.mark.parametrize(
    ("wrong", "reason"),
    [
        (lambda x: x[:1], "relu: shape (1, 3), but the program declares (2, 3)"),
        (lambda x: x > 0, "relu: bool values, but the program declares float32"),
    ],
)
def test_a_result_unlike_its_declaration_is_invalid(run, mb, restore_kernels, wrong, reason):
    register_kernel("relu", wrong)
    (result,) = run(lambda x: mb.relu(x=x), x=ONES)
    assert isinstance(result, Invalid) and result.reason == reason


def test_a_fault_in_a_kernel_propagates(run, mb, restore_kernels):
    register_kernel("relu", lambda x: x.reshape(5))
    with pytest.raises(ValueError, match="reshape"):
        run(lambda x: mb.relu(x=x), x=ONES)


def test_a_custom_op_runs_once_it_has_a_kernel(ct, mb, build, restore_kernels):
    from coremltools.converters.mil.mil import Operation, types
    from coremltools.converters.mil.mil.input_type import InputSpec, TensorInputType
    from coremltools.converters.mil.mil.ops.defs._op_reqs import register_op

    @register_op(is_custom_op=True, allow_override=True)
    class shifted_for_test(Operation):
        input_spec = InputSpec(
            x=TensorInputType(type_domain=types.fp32),
            by=TensorInputType(const=True, type_domain=types.fp32),
        )
        bindings = {"class_name": "Shifted", "input_order": ["x"], "parameters": ["by"]}  # noqa: RUF012

        def type_inference(self):
            return self.x.sym_type

    source = build(lambda x: mb.shifted_for_test(x=x, by=2.0), {"x": ONES}, opset="iOS15")
    program = ct.convert(source, convert_to="milinternal", compute_precision=ct.precision.FLOAT32)
    assert isinstance(interpret(program, {"x": ONES})[0], Unverified)
    register_kernel("shifted_for_test", lambda x, by: x + by)
    (result,) = interpret(program, {"x": ONES})
    assert result.dtype == np.float32 and np.array_equal(result, ONES + 2)


def test_an_endless_loop_is_unverified(run, mb, monkeypatch):
    monkeypatch.setattr(interpreter, "MAX_ITERATIONS", 10)

    def body(x):
        return mb.while_loop(
            _cond=lambda v: mb.less(x=v, y=5.0), _body=lambda v: mb.add(x=v, y=v), loop_vars=(x,)
        )

    assert run(body, x=[1.0])[0].tolist() == [8]
    assert isinstance(run(body, x=[0.0])[0], Unverified)


@pytest.mark.parametrize("opset", ["iOS15", "iOS16", "iOS17", "iOS18"])
@pytest.mark.parametrize("precision", ["FLOAT32", "FLOAT16"])
def test_a_saved_package_keeps_its_weights_and_output_order(
    ct, mb, build, tmp_path, opset, precision
):
    weight = np.arange(60, dtype=np.float32).reshape(20, 3)

    def body(x):
        return mb.linear(x=x, weight=weight, name="z"), mb.mul(x=x, y=3.0, name="a")

    path = str(tmp_path / "model.mlpackage")
    ct.convert(
        build(body, {"x": ONES}, opset=opset),
        minimum_deployment_target=ct.target[opset],
        compute_precision=ct.precision[precision],
        package_dir=path,
        skip_model_load=True,
    )
    product, tripled = interpret(load(path), {"x": ONES})
    assert np.array_equal(product, ONES @ weight.T)
    assert np.array_equal(tripled, ONES * 3)


def test_a_scatter_with_a_shared_symbolic_size_is_reloaded(ct, mb, tmp_path):
    from coremltools.converters.mil.mil import get_new_symbol, types

    batch = get_new_symbol()
    specs = [mb.TensorSpec((batch, 3)), mb.TensorSpec((batch, 1), types.int32)]

    @mb.program(input_specs=specs, opset_version=ct.target.iOS17)
    def program(x, at):
        updates = mb.cast(x=at, dtype="fp32")
        return mb.scatter_along_axis(data=x, indices=at, updates=updates, axis=1, mode="add")

    path, rows = str(tmp_path / "model.mlpackage"), ct.RangeDim(1, 8)
    ct.convert(
        program,
        inputs=[ct.TensorType("x", (rows, 3)), ct.TensorType("at", (rows, 1), np.int32)],
        minimum_deployment_target=ct.target.iOS17,
        compute_precision=ct.precision.FLOAT32,
        package_dir=path,
        skip_model_load=True,
    )
    feeds = {"x": np.ones((2, 3), np.float32), "at": np.array([[2], [1]], np.int32)}
    assert interpret(load(path), feeds)[0].tolist() == [[1, 1, 3], [1, 2, 1]]


def test_every_kernel_takes_every_input_of_every_opset(ct):
    from coremltools.converters.mil.mil.ops.registry import SSAOpRegistry

    missing = set()
    for op_type, kernel in KERNELS.items():
        parameters = inspect.signature(kernel).parameters
        assert op_type in SSAOpRegistry.core_ops
        if op_type.startswith("constexpr_"):
            # These read their constants from the op, and are passed none.
            continue
        for definition in SSAOpRegistry.core_ops[op_type].values():
            names = definition.input_spec.input_types
            missing |= {(op_type, name) for name in names if name not in parameters}
    assert not missing


@pytest.mark.parametrize("op", ["gather", "scatter"])
def test_indices_along_an_axis_must_have_the_inputs_other_sizes(ct, mb, op):
    from coremltools.converters.mil.mil import get_new_symbol, types

    rows = get_new_symbol()
    specs = [mb.TensorSpec((rows, 3)), mb.TensorSpec((rows, 1), types.int32)]

    @mb.program(input_specs=specs, opset_version=ct.target.iOS17)
    def program(x, at):
        if op == "gather":
            return mb.gather_along_axis(x=x, indices=at, axis=1)
        updates = mb.cast(x=at, dtype="fp32")
        return mb.scatter_along_axis(data=x, indices=at, updates=updates, axis=1)

    x, at = np.ones((2, 3), np.float32), np.array([[2], [1]], np.int32)
    assert isinstance(interpret(program, {"x": x, "at": at})[0], np.ndarray)
    assert isinstance(interpret(program, {"x": x, "at": at[:1]})[0], Invalid)
