"""Each runtime as its own docs call it, with no option set. One load serves all calls."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .sources import Arrays, Model


def onnxruntime(folder: Path) -> Model:
    import onnxruntime

    session = onnxruntime.InferenceSession(folder / "model.onnx")
    names = [each.name for each in session.get_inputs()]
    return lambda inputs: session.run(None, _named(inputs, names))


def tvm(folder: Path) -> Model:
    import tvm

    library = tvm.runtime.load_module(str(folder / "model.so"))
    main = tvm.relax.VirtualMachine(library, tvm.cpu())["main"]

    def arrays_in(result: Any) -> list[np.ndarray]:
        if isinstance(result, Sequence):
            return [array for each in result for array in arrays_in(each)]
        return [result.numpy()]

    return lambda inputs: arrays_in(main(*map(tvm.runtime.tensor, inputs.values())))


def litert(folder: Path) -> Model:
    from ai_edge_litert.interpreter import Interpreter

    runner = Interpreter(str(folder / "model.tflite")).get_signature_runner()
    names = list(runner.get_input_details())

    def run(inputs: Arrays) -> list[np.ndarray]:
        outputs = runner(**_named(inputs, names))
        return [outputs[name] for name in sorted(outputs)]

    return run


def openvino(folder: Path, config: dict[str, str] | None = None) -> Model:
    import openvino

    compiled = openvino.Core().compile_model(folder / "model.xml", "CPU", config)
    return lambda inputs: list(compiled(list(inputs.values())).to_tuple())


def executorch(folder: Path) -> Model:
    import torch
    from executorch.runtime import Runtime

    program = Runtime.get().load_program(folder / "model.pte")

    def run(inputs: Arrays) -> list[np.ndarray]:
        # The program keeps the method, and so its state, from one call to the next.
        results = program.load_method("forward").execute([*map(torch.tensor, inputs.values())])
        return [np.asarray(each).copy() for each in results]

    return run


def _named(inputs: Arrays, names: list[str]) -> Arrays:
    """By the source's names if the file has kept them, and otherwise in order."""
    if set(names) <= set(inputs):
        return {name: inputs[name] for name in names}
    return dict(zip(names, inputs.values(), strict=True))


# By the backend that `report.json` names.
LOADERS: dict[str, Callable[[Path], Model]] = {
    each.__name__: each for each in (onnxruntime, tvm, litert, openvino, executorch)
}
