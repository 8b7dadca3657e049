"""What people write without the oracle: for each case export, convert, run and `allclose`.

One warm process with one thread, as a worker has. It reads pairs of an op and a case on standard
input, and prints the CPU seconds that they took.
"""

import os
import sys
import time
import warnings
from contextlib import suppress
from typing import Any

from oracle.worker.__main__ import ENVIRONMENT

os.environ.update(ENVIRONMENT)
warnings.simplefilter("ignore")

import numpy as np  # noqa: E402

from oracle.core import wire  # noqa: E402
from oracle.core.case import Case  # noqa: E402
from oracle.discovery import catalogue  # noqa: E402


def torch_model(call: Any, case: Case) -> tuple[Any, Any, list[np.ndarray]]:
    import torch

    class Model(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            for name, array in case.constants.items():
                self.register_buffer(name, torch.tensor(array))

        def forward(self, *inputs: Any) -> Any:
            named = dict(zip(case.runs[0], inputs, strict=True))
            return call(torch, case.p, **named, **dict(self.named_buffers()))

    model = Model().eval()
    runs = [tuple(map(torch.tensor, run.values())) for run in case.runs]
    return model, runs[0], [model(*run).numpy() for run in runs]


def exported(call: Any, case: Case) -> tuple[Any, list[np.ndarray]]:
    import torch

    model, args, expected = torch_model(call, case)
    dynamic = torch.export.Dim.DYNAMIC
    axes = tuple({a: dynamic for a, _ in case.symbols.get(name, ())} for name in case.runs[0])
    return torch.export.export(model, args, dynamic_shapes=(axes,) if any(axes) else None), expected


def on_onnxruntime(call: Any, case: Case) -> tuple[Any, list[np.ndarray]]:
    import onnxruntime
    import torch

    program, expected = exported(call, case)
    model = torch.onnx.export(program, input_names=list(case.runs[0]), verbose=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.model_proto.SerializeToString(), options)
    return lambda run: session.run(None, run)[0], expected


def on_tvm(call: Any, case: Case) -> tuple[Any, list[np.ndarray]]:
    import tvm
    from tvm.relax.frontend.torch import from_exported_program

    program, expected = exported(call, case)
    built = tvm.compile(from_exported_program(program), target=tvm.target.Target({"kind": "llvm"}))
    main = tvm.relax.VirtualMachine(built, tvm.cpu())["main"]
    return lambda run: main(*map(tvm.runtime.tensor, run.values()))[0].numpy(), expected


def on_coreml(case: Case, model: Any) -> Any:
    """Off macOS the only way to run the result is the oracle's interpreter."""
    import coremltools as ct

    from oracle import mil

    inputs = []
    for name, array in case.runs[0].items():
        shape: list[Any] = list(array.shape)
        for axis, _ in case.symbols.get(name, ()):
            shape[axis] = ct.RangeDim(1, 2**16, default=shape[axis])
        inputs.append(
            ct.TensorType(name, shape, np.int32 if array.dtype.kind == "i" else array.dtype.type)
        )
    converted = ct.convert(
        model,
        inputs=inputs,
        minimum_deployment_target=ct.target.iOS17,
        compute_precision=ct.precision.FLOAT32,
    )
    program = mil.load(converted.package_path)
    return lambda run: mil.interpret(program, run)[0]


def torch_on_coreml(call: Any, case: Case) -> tuple[Any, list[np.ndarray]]:
    import torch

    model, args, expected = torch_model(call, case)
    return on_coreml(case, torch.jit.trace(model, args, check_trace=False)), expected


def tf_on_coreml(call: Any, case: Case) -> tuple[Any, list[np.ndarray]]:
    import tensorflow as tf

    def model(*inputs: Any) -> Any:
        named = dict(zip(case.runs[0], inputs, strict=True))
        return call(tf, case.p, **named, **case.constants)

    specs = []
    for name, array in case.runs[0].items():
        symbolic = dict(case.symbols.get(name, ()))
        shape = [None if axis in symbolic else size for axis, size in enumerate(array.shape)]
        specs.append(tf.TensorSpec(shape, array.dtype, name))
    expected = [model(*run.values()).numpy() for run in case.runs]
    function = tf.function(model, autograph=False).get_concrete_function(*specs)
    return on_coreml(case, [function]), expected


ROUTES = {
    "torch.onnx.ort": on_onnxruntime,
    "torch.tvm": on_tvm,
    "torch.coreml": torch_on_coreml,
    "tf.coreml": tf_on_coreml,
}


def loop(route: str, cases: list[tuple[str, Case]]) -> int:
    passed, specs = 0, {entry.spec.name: entry.spec for entry in catalogue.built_in()}
    for op, case in cases:
        call = specs[op].call(route.partition(".")[0])
        assert call is not None
        # A refusal is a result too, and the loop goes on.
        with suppress(Exception):
            function, expected = ROUTES[route](call.function, case)
            pairs = zip(map(function, case.runs), expected, strict=True)
            passed += all(
                np.allclose(got, want, 1e-3, 1e-4 * abs(want).max(initial=0)) for got, want in pairs
            )
    return passed


if __name__ == "__main__":
    cases = wire.decode(sys.stdin.buffer.read(), list[tuple[str, Case]])
    loop(sys.argv[1], cases[:3])
    started = time.process_time()
    passed = loop(sys.argv[1], cases)
    print(f"\n{time.process_time() - started} {passed}")
