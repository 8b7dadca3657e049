"""Apache TVM: the Relax frontends, LLVM and the virtual machine."""

import shutil
from collections.abc import Sequence
from typing import Any

import numpy as np

from oracle.backends.onnx_routes import onnx_route
from oracle.backends.tvm_transform import SETTINGS, TRANSFORM, Imported
from oracle.core.calling import Ports
from oracle.errors import unknown
from oracle.route import Backend, Job, Lowering, Route, Runner, Stage
from oracle.stages import tf_model, torch_model

# "default" neither fuses ops nor folds constants. "fused", TVM's CPU pipeline, does both.
PIPELINES = ("default", "fused")


def _from_torch(program: Any, job: Job) -> Imported:
    from tvm.relax.frontend.torch import from_exported_program

    return from_exported_program(program), None, None


def _from_onnx(onnx_file: str, job: Job) -> Imported:
    import onnx
    import tvm
    from tvm.relax.frontend.onnx import from_onnx

    proto = onnx.load(onnx_file, format="protobuf")
    # An exporter may drop an unused input, and an old one lists the weights among the inputs.
    used = [each for each in proto.graph.input if each.name in job.names]
    # Left alone, the frontend reads a size of 0 as a symbol, and cannot tell that two symbols are
    # equal. A size that the exporter has fixed stays fixed, since the graph may rely on it.
    symbols = {symbol: tvm.tirx.Var(symbol, "int64") for symbol in job.symbols}
    shapes = {}
    for each in used:
        fixed = dict(enumerate(map(_fixed_size, each.type.tensor_type.shape.dim)))
        sizes = enumerate(job.shapes[each.name])
        shapes[each.name] = [fixed.get(axis) or symbols.get(size, size) for axis, size in sizes]
    return from_onnx(proto, shapes), [job.names.index(each.name) for each in used], None


def _fixed_size(dimension: Any) -> int:
    """0 for a symbol, which some exporters write as -1."""
    # torch writes a symbol that it has specialised as a number in a string.
    size = int(dimension.dim_param) if dimension.dim_param.isdigit() else dimension.dim_value
    return max(size, 0)


def _from_tflite(flatbuffer: bytes, job: Job) -> Imported:
    import tflite
    from tvm.relax.frontend.tflite import from_tflite

    lite = tflite.Model.GetRootAsModel(flatbuffer, 0)
    graph, signature = lite.Subgraphs(0), lite.SignatureDefs(0)
    ins = [signature.Inputs(i) for i in range(signature.InputsLength())]
    outs = [signature.Outputs(i) for i in range(signature.OutputsLength())]
    feed_of = {each.TensorIndex(): job.names.index(each.Name().decode()) for each in ins}
    order = graph.OutputsAsNumpy().tolist()
    # This frontend's `shape_dict` takes only numbers. Without it, a dynamic size becomes 1.
    shapes = {graph.Tensors(i).Name().decode(): job.example[n].shape for i, n in feed_of.items()}
    return (
        from_tflite(lite, shapes),
        [feed_of[index] for index in graph.InputsAsNumpy()],
        [order.index(each.TensorIndex()) for each in sorted(outs, key=lambda each: each.Name())],
    )


def _compile(imported: Imported, job: Job) -> Any:
    import tvm

    module, input_order, output_order = imported
    target = tvm.target.Target({"kind": "llvm", "opt-level": 0} if job.fast else {"kind": "llvm"})
    pipeline = tvm.relax.get_default_pipeline(target) if _is_fused(job) else "default"
    executable = tvm.compile(module, target, relax_pipeline=pipeline)
    if job.output:
        executable.export_library(library := f"{job.output}/model.so")
        executable = tvm.runtime.load_module(library)
    elif job.fast and shutil.which("cc"):
        # TVM's JIT ignores opt-level, so export a library instead.
        executable.export_library(library := f"{job.folder}/model.so")
        executable = tvm.runtime.load_module(library)
    main = tvm.relax.VirtualMachine(executable, tvm.cpu())["main"]

    def run(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        fed = arrays if input_order is None else [arrays[i] for i in input_order]
        results = _arrays_in(main(*map(tvm.runtime.tensor, fed)))
        job.output_names = [f"result {i}" for i in output_order or range(len(results))]
        return results if output_order is None else [results[i] for i in output_order]

    return Runner(run, ports=Ports.by_place(len(job.names), input_order, output_order or ()))


def _arrays_in(result: Any) -> list[np.ndarray]:
    if isinstance(result, Sequence):
        return [array for item in result for array in _arrays_in(item)]
    return [result.numpy() if hasattr(result, "numpy") else np.asarray(result)]


def _open_file(folder: str) -> Any:
    import tvm

    library = tvm.runtime.load_module(f"{folder}/model.so")
    main = tvm.relax.VirtualMachine(library, tvm.cpu())["main"]
    return lambda feeds: _arrays_in(main(*(tvm.runtime.tensor(feeds[x]) for x in sorted(feeds))))


def _is_fused(job: Job) -> bool:
    pipeline = job.settings.get("pipeline", "default")
    if pipeline not in PIPELINES:
        raise ValueError(unknown("TVM pipeline", str(pipeline), PIPELINES))
    return pipeline == "fused"


FROM_TORCH = Stage("import", _from_torch, needs=("tvm.relax.frontend.torch",), part="converter")
FROM_ONNX = Stage(
    "import", _from_onnx, needs=("tvm.relax.frontend.onnx",), part="converter", takes="onnx"
)
FROM_TFLITE = Stage(
    "import", _from_tflite, needs=("tflite", "tvm.relax.frontend.tflite"), part="converter"
)
COMPILE = Stage("compile", _compile, needs=("tvm",), part="kernel")
EXPORTED = (torch_model.MODULE, torch_model.EXPORT)
TRACED = (tf_model.FUNCTION, tf_model.TRACE)
BUILT = (TRANSFORM, COMPILE)
THROUGH_TFLITE = (*TRACED, tf_model.TO_TFLITE, FROM_TFLITE, *BUILT)
BACKEND = Backend(
    "tvm",
    (
        Route("torch.tvm", "torch", (*EXPORTED, FROM_TORCH, *BUILT), tier="quick"),
        onnx_route("tvm", "torch", (FROM_ONNX, *BUILT)),
        onnx_route("tvm", "tf", (FROM_ONNX, *BUILT), tier="quick"),
        Route(
            "tf.tflite.tvm",
            "tf",
            THROUGH_TFLITE,
            lowers_to=tf_model.TFLITE_PRECISIONS,
            lowering=Lowering({"float16": ()}, THROUGH_TFLITE, reader="tf.tflite"),
        ),
    ),
    module="tvm",
    requirement="pytest-op-oracle[tvm]",
    label=lambda: "TVM",
    settings=(*SETTINGS, "pipeline", "float32", "simplify"),
    refusals=tf_model.TFLITE_REFUSALS,
    open_file=_open_file,
    suffixes=(".so",),
    fast_note="TVM compiled at LLVM opt-level 0. "
    "Each new finding was confirmed alone, at the default level.",
)
