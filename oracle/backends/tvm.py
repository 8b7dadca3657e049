"""Apache TVM: the Relax frontends, LLVM and the virtual machine."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oracle.backends.tvm_transform import SETTINGS, TRANSFORM
from oracle.route import Backend, Job, Route, Stage
from oracle.stages import tf_model, to_onnx, torch_model


@dataclass
class Imported:
    module: Any
    # Where the frontend has reordered them: the feed for each parameter of `main`, and the
    # position in its result of each of the source's outputs.
    inputs: list[int] | None = None
    outputs: list[int] | None = None


def _from_torch(program: Any, job: Job) -> Imported:
    from tvm.relax.frontend.torch import from_exported_program

    return Imported(from_exported_program(program))


def _from_onnx(serialised: bytes, job: Job) -> Imported:
    import onnx
    from tvm.relax.frontend.onnx import from_onnx

    model = onnx.load_from_string(serialised)
    inputs = [to_onnx.names(job).index(each.name) for each in model.graph.input]
    return Imported(from_onnx(model), inputs)


def _from_tflite(flatbuffer: bytes, job: Job) -> Imported:
    import tflite
    from tvm.relax.frontend.tflite import from_tflite

    model = tflite.Model.GetRootAsModel(flatbuffer, 0)
    graph, signature = model.Subgraphs(0), model.SignatureDefs(0)
    ins = [signature.Inputs(i) for i in range(signature.InputsLength())]
    outs = [signature.Outputs(i) for i in range(signature.OutputsLength())]
    feed_of = {each.TensorIndex(): to_onnx.names(job).index(each.Name().decode()) for each in ins}
    order = graph.OutputsAsNumpy().tolist()
    return Imported(
        from_tflite(model),
        [feed_of[index] for index in graph.InputsAsNumpy()],
        [order.index(each.TensorIndex()) for each in sorted(outs, key=lambda each: each.Name())],
    )


def _compile(imported: Imported, job: Job) -> Any:
    import tvm

    target = {"kind": "llvm", "opt-level": 0} if job.hurry else {"kind": "llvm"}
    executable = tvm.compile(imported.module, target=tvm.target.Target(target))
    if job.hurry and shutil.which("cc"):
        # TVM's JIT ignores the level when it makes machine code, and a library's export does not.
        executable.export_library(library := f"{job.folder}/model.so")
        executable = tvm.runtime.load_module(library)
    main = tvm.relax.VirtualMachine(executable, tvm.cpu())["main"]

    def flatten(result: Any) -> list[np.ndarray]:
        if isinstance(result, Sequence):
            return [array for item in result for array in flatten(item)]
        return [result.numpy() if hasattr(result, "numpy") else np.asarray(result)]

    def run(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        results = flatten(main(*map(tvm.runtime.tensor, _reordered(arrays, imported.inputs))))
        results = _reordered(results, imported.outputs)
        job.output_names = [f"result {i}" for i in imported.outputs or range(len(results))]
        return results

    return run


def _reordered(items: Sequence[np.ndarray], order: list[int] | None) -> list[np.ndarray]:
    return list(items) if order is None else [items[i] for i in order]


FROM_TORCH = Stage(
    "import",
    _from_torch,
    "from tvm.relax.frontend.torch import from_exported_program\n"
    "module = from_exported_program(program)",
    needs=("tvm.relax.frontend.torch",),
)
FROM_ONNX = Stage(
    "import",
    _from_onnx,
    "import onnx\n"
    "from tvm.relax.frontend.onnx import from_onnx\n"
    "module = from_onnx(onnx.load_from_string(serialised))",
    needs=("tvm.relax.frontend.onnx",),
)
FROM_TFLITE = Stage(
    "import",
    _from_tflite,
    "import tflite\n"
    "from tvm.relax.frontend.tflite import from_tflite\n"
    "module = from_tflite(tflite.Model.GetRootAsModel(flatbuffer, 0))\n"
    "by_name = {spec.name: x for spec, x in zip(specs, feeds)}  # TFLite reorders inputs\n"
    "details = tf.lite.Interpreter(model_content=flatbuffer).get_input_details()\n"
    'feeds = [by_name[x["name"].removeprefix("serving_default_")[:-2]] for x in details]',
    needs=("tflite", "tvm.relax.frontend.tflite"),
)
COMPILE = Stage(
    "compile",
    _compile,
    "import tvm\n"
    'executable = tvm.compile(module, target=tvm.target.Target({"kind": "llvm"}))\n'
    'main = tvm.relax.VirtualMachine(executable, tvm.cpu())["main"]\n'
    "result = main(*map(tvm.runtime.tensor, feeds))\n"
    'outputs = [y.numpy() for y in ([result] if hasattr(result, "numpy") else result)]',
    needs=("tvm",),
)
EXPORTED = (torch_model.MODULE, torch_model.EXPORT)
TRACED = (tf_model.FUNCTION, tf_model.TRACE)
BUILT = (TRANSFORM, COMPILE)
BACKEND = Backend(
    "tvm",
    (
        Route("torch.tvm", "torch", (*EXPORTED, FROM_TORCH, *BUILT), tier="quick"),
        Route("torch.onnx.tvm", "torch", (*EXPORTED, to_onnx.FROM_PROGRAM, FROM_ONNX, *BUILT)),
        Route("tf.onnx.tvm", "tf", (*TRACED, to_onnx.FROM_TF, FROM_ONNX, *BUILT), tier="quick"),
        Route(
            "tf.tflite.tvm",
            "tf",
            (*TRACED, tf_model.TO_TFLITE, FROM_TFLITE, *BUILT),
            lowers_to_half=True,
        ),
    ),
    module="tvm",
    requirement="pytest-op-oracle[tvm]",
    label=lambda: "TVM",
    settings=SETTINGS,
    hurry_note="TVM compiled at LLVM opt-level 0. "
    "Each new finding was confirmed alone, at the default level.",
)
