"""A failing test in the form of each project's own. Each file also runs by itself."""

import re
import sys
from collections.abc import Callable

import numpy as np

from oracle.upstream.failure import Failure, Test, array, block

NO_TELEMETRY = 'os.environ["ORT_DISABLE_TELEMETRY"] = "1"'
# TVM's helpers are in its test files, and not in its wheel. These take the same arguments.
TVM_RUNNER = """def _assert_same_in_tvm(module, arrays, expected, rtol, atol):
    main = tvm.relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())["main"]
    results = main(*map(tvm.runtime.tensor, arrays))
    results = [results] if hasattr(results, "numpy") else results
    assert len(results) == len(expected)
    for got, want in zip(results, expected):
        np.testing.assert_allclose(got.numpy(), want, rtol, atol, strict=True)"""
TVM_TORCH = """def verify_model_numerically(
    model, args, rtol, atol, *, dynamic_shapes=None, input_sets=None
):
    module = from_exported_program(torch.export.export(model, args, dynamic_shapes=dynamic_shapes))
    for inputs in input_sets or [args]:
        results = model(*(each.clone() for each in inputs))
        results = [results] if torch.is_tensor(results) else results
        expected = [each.detach().numpy() for each in results]
        _assert_same_in_tvm(module, [each.numpy() for each in inputs], expected, rtol, atol)"""
TVM_ONNX = """def check_correctness(model, inputs, opset, rtol, atol, check_dtypes):
    fed = {each.name: inputs[each.name] for each in model.graph.input}
    module = from_onnx(model, opset=opset)
    expected = onnxruntime.InferenceSession(model.SerializeToString()).run(None, fed)
    _assert_same_in_tvm(module, fed.values(), expected, rtol, atol)"""


def _onnxscript(failure: Failure) -> Test:
    options = f", dynamic_shapes={failure.dynamic_shapes()}" if failure.case.symbols else ""
    other = f", args={failure.tensors(failure.verdict.run)}" if _is_at_another_size(failure) else ""
    test = block(
        f"def {failure.name}(self):",
        failure.module(),
        f"args = {failure.tensors(failure.traced_run)}",
        f"onnx_program = torch.onnx.export(Model(), args, dynamo=True{options})",
        f"_testing.assert_onnx_program(onnx_program, {failure.tolerances()}{other})",
    )
    imports = ["import torch", "from torch.onnx._internal.exporter import _testing"]
    place = "tests/function_libs/torch_lib/e2e_ops_tests.py"
    return _in_a_class("TorchLibe2eTest", "unittest.TestCase", failure, place, imports, test)


def _tvm_from_torch(failure: Failure) -> Test:
    options = f", dynamic_shapes={failure.dynamic_shapes()}" if failure.case.symbols else ""
    if _is_at_another_size(failure):
        options += f", input_sets=[{failure.tensors(failure.verdict.run)}]"
    test = block(
        f"def {failure.name}():",
        failure.module(),
        f"example_args = {failure.tensors(failure.traced_run)}",
        f"verify_model_numerically(Model(), example_args, {failure.tolerances()}{options})",
    )
    imports = ["import torch", "import tvm"]
    imports += ["from tvm.relax.frontend.torch import from_exported_program"]
    place = "tests/python/relax/test_frontend_from_exported_program.py"
    return Test(_file(place, imports, TVM_RUNNER, TVM_TORCH, test), f"{failure.name}()")


def _tvm_from_onnx(failure: Failure) -> Test | None:
    if not (model := _parsed(failure)):
        return None
    opset = re.search(r'"" : (\d+)', model)
    options = f"opset={opset and opset[1]}, {failure.tolerances()}, check_dtypes=True"
    test = block(
        f"def {failure.name}():",
        model,
        f"inputs = {failure.feeds()}",
        f"check_correctness(model, inputs, {options})",
    )
    imports = ["import onnx", "import onnxruntime", "import tvm"]
    imports += ["from tvm.relax.frontend.onnx import from_onnx"]
    place = "tests/python/relax/test_frontend_onnx.py"
    return Test(_file(place, imports, TVM_RUNNER, TVM_ONNX, test), f"{failure.name}()")


def _coremltools(failure: Failure) -> Test | None:
    case, is_traced = failure.case, failure.route == "torch.coreml"
    # Its helper runs a model only at the size that it was traced at.
    if _is_at_another_size(failure) or case.precision != "float32":
        return None
    options = [
        "input_as_shape=False",
        f"frontend=TorchFrontend.{'TORCHSCRIPT' if is_traced else 'TORCHEXPORT'}",
        'backend=("mlprogram", "fp32")',
        "minimum_deployment_target=ct.target.iOS17",
        failure.tolerances(),
    ]
    if case.symbols and is_traced:
        options.append(f"converter_input_type=[{', '.join(_ranged_inputs(failure))}]")
    elif case.symbols:
        shapes = failure.dynamic_shapes("torch.export.Dim.DYNAMIC(max=1024)")
        options.append(f"torch_export_dynamic_shapes={shapes}")
    arguments = "".join(f"\n    {each}," for each in ("list(args)", "Model().eval()", *options))
    test = block(
        f"def {failure.name}(self):",
        failure.module(),
        f"args = {failure.tensors(failure.traced_run)}",
        f"self.run_compare_torch({arguments}\n)",
    )
    imports = ["import torch", "import coremltools as ct"]
    frontend = "from coremltools.converters.mil.frontend.torch"
    imports += [f"{frontend}.test.testing_utils import TorchBaseTest"]
    imports += [f"{frontend}.utils import TorchFrontend"]
    place = "coremltools/converters/mil/frontend/torch/test/test_torch_ops.py"
    made = _in_a_class("TestRegression", "TorchBaseTest", failure, place, imports, test)
    is_blind = failure.verdict.stage == "run" and sys.platform != "darwin"
    return made._replace(needs="it compares results only on macOS") if is_blind else made


def _ranged_inputs(failure: Failure) -> list[str]:
    found = []
    for name, values in failure.case.runs[0].items():
        axes = dict(failure.case.symbols.get(name, ()))
        sizes = [
            f'ct.RangeDim(1, 1024, {size}, "{axes[axis]}")' if axis in axes else str(size)
            for axis, size in enumerate(values.shape)
        ]
        dtype = {"f": "np.float32", "b": "np.bool_"}.get(values.dtype.kind, "np.int32")
        found.append(f"ct.TensorType(shape=[{', '.join(sizes)}], dtype={dtype})")
    return found


def _onnxruntime(failure: Failure) -> Test | None:
    if not (model := _parsed(failure)):
        return None
    checks = []
    for index, each in enumerate(failure.reference.runs[failure.verdict.run]):
        with np.errstate(over="ignore"):
            checks.append(f"expected = {array(each.value.astype(each.dtype))}")
        same = f"outputs[{index}], expected, {failure.tolerances()}, strict=True"
        checks.append(f"np.testing.assert_allclose({same})")
    test = block(
        f"def {failure.name}(self):",
        model,
        f"inputs = {failure.feeds()}",
        'providers = ["CPUExecutionProvider"]',
        "sess = onnxrt.InferenceSession(model.SerializeToString(), providers=providers)",
        "outputs = sess.run(None, {x.name: inputs[x.name] for x in sess.get_inputs()})",
        *checks,
    )
    imports = ["import onnx", "import onnxruntime as onnxrt"]
    place = "onnxruntime/test/python/onnxruntime_test_python.py"
    return _in_a_class("TestInferenceSession", "unittest.TestCase", failure, place, imports, test)


def _is_at_another_size(failure: Failure) -> bool:
    return failure.verdict.run != failure.traced_run


def _parsed(failure: Failure) -> str:
    text = failure.onnx_text()
    return (
        f"model = onnx.parser.parse_model(r'''\n{text}\n''')" if text and "'''" not in text else ""
    )


def _in_a_class(
    name: str, base: str, failure: Failure, place: str, imports: list[str], test: str
) -> Test:
    text = _file(place, imports, block(f"class {name}({base}):", test))
    return Test(text, f"{name}().{failure.name}()")


def _file(place: str, imports: list[str], *definitions: str) -> str:
    """The last of the definitions holds the test."""
    text = "\n\n\n".join(definitions)
    head = [f"# The last test here goes into {place}.", "# The rest lets it run by itself."]
    head += ["import unittest"] if "unittest." in text else []
    head += ["import os", "", NO_TELEMETRY, ""]
    head += ["import numpy as np"] if "np." in text else []
    return "\n".join([*head, *imports, "", "", text, ""])


ONNX_RUNTIME = ("torch.onnx.ort", "torch.onnx-legacy.ort", "tf.onnx.ort")
# (the component at fault, the route) -> what writes its test
FORMS: dict[tuple[str, str], Callable[[Failure], Test | None]] = {
    ("onnxscript", "torch.onnx.ort"): _onnxscript,
    ("tvm", "torch.tvm"): _tvm_from_torch,
    **{("tvm", route): _tvm_from_onnx for route in ("torch.onnx.tvm", "tf.onnx.tvm")},
    **{("coremltools", route): _coremltools for route in ("torch.coreml", "torch.export.coreml")},
    **{("onnxruntime", route): _onnxruntime for route in ONNX_RUNTIME},
}
