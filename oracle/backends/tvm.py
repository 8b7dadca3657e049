"""Apache TVM: the Relax frontends, LLVM and the virtual machine."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oracle.backends.tvm_transform import SETTINGS, TRANSFORM
from oracle.errors import unknown
from oracle.route import Backend, Feed, Job, Route, Stage
from oracle.stages import tf_model, to_onnx, torch_model

# "default" neither fuses ops nor folds constants. "fused", TVM's CPU pipeline, does both.
PIPELINES = ("default", "fused")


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
    import tvm
    from tvm.relax.frontend.onnx import from_onnx

    model = onnx.load_from_string(serialised)
    feeds = {feed.name: feed for feed in job.feeds}
    # An exporter may drop an unused input, and an old one lists the weights among the inputs.
    inputs = [each for each in model.graph.input if each.name in feeds]
    symbols = {symbol: tvm.tirx.Var(symbol, "int64") for symbol in _symbols(job)}
    # Left alone, the frontend reads a size of 0 as a symbol, and cannot tell that two symbols are
    # equal. A size that the exporter has fixed stays fixed, since the graph may rely on it.
    shapes = {}
    for each in inputs:
        fixed = dict(enumerate(map(_fixed_size, each.type.tensor_type.shape.dim)))
        shapes[each.name] = [
            fixed.get(i) or symbols.get(size, size)
            for i, size in enumerate(_sizes(feeds[each.name]))
        ]
    return Imported(from_onnx(model, shapes), [list(feeds).index(each.name) for each in inputs])


def _fixed_size(dimension: Any) -> int:
    """0 for a symbol. torch writes a symbol that it has specialised as a number in a string."""
    return int(dimension.dim_param) if dimension.dim_param.isdigit() else dimension.dim_value


def _from_onnx_script(job: Job) -> str:
    shapes = ", ".join(
        f'"{feed.name}": [{", ".join(map(_size_script, _sizes(feed)))}]' for feed in job.feeds
    )
    lines = [
        "import onnx, tvm",
        "from tvm.relax.frontend.onnx import from_onnx",
        "proto = onnx.load_from_string(serialised)",
    ]
    if symbols := _symbols(job):
        lines += [f'symbol = {{name: tvm.tirx.Var(name, "int64") for name in {symbols}}}']
    lines += [f"shapes = {{{shapes}}}"]
    if symbols:
        lines += [
            "for x in proto.graph.input:  # A size that the exporter has fixed stays fixed.",
            "    for i, d in enumerate(x.type.tensor_type.shape.dim if x.name in shapes else []):",
            "        fixed = int(d.dim_param) if d.dim_param.isdigit() else d.dim_value",
            "        shapes[x.name][i] = fixed or shapes[x.name][i]",
        ]
    lines += [
        "module = from_onnx(proto, shape_dict=shapes)",
        "named = dict(zip(shapes, feeds))",
        "feeds = [named[x.name] for x in proto.graph.input if x.name in named]",
    ]
    return "\n".join(lines)


def _symbols(job: Job) -> list[str]:
    return list(dict.fromkeys(symbol for feed in job.feeds for symbol in feed.symbols.values()))


def _sizes(feed: Feed) -> list[Any]:
    """Each is a number, or the name of a symbol."""
    return [feed.symbols.get(axis, size) for axis, size in enumerate(feed.example.shape)]


def _size_script(size: int | str) -> str:
    return f'symbol["{size}"]' if isinstance(size, str) else str(size)


def _from_tflite(flatbuffer: bytes, job: Job) -> Imported:
    import tflite
    from tvm.relax.frontend.tflite import from_tflite

    model = tflite.Model.GetRootAsModel(flatbuffer, 0)
    graph, signature = model.Subgraphs(0), model.SignatureDefs(0)
    ins = [signature.Inputs(i) for i in range(signature.InputsLength())]
    outs = [signature.Outputs(i) for i in range(signature.OutputsLength())]
    feed_of = {each.TensorIndex(): to_onnx.names(job).index(each.Name().decode()) for each in ins}
    order = graph.OutputsAsNumpy().tolist()
    # This frontend's `shape_dict` takes only numbers. Without it, a dynamic size becomes 1.
    shapes = {
        graph.Tensors(index).Name().decode(): job.feeds[feed].example.shape
        for index, feed in feed_of.items()
    }
    return Imported(
        from_tflite(model, shapes),
        [feed_of[index] for index in graph.InputsAsNumpy()],
        [order.index(each.TensorIndex()) for each in sorted(outs, key=lambda each: each.Name())],
    )


def _compile(imported: Imported, job: Job) -> Any:
    import tvm

    target = tvm.target.Target({"kind": "llvm", "opt-level": 0} if job.hurry else {"kind": "llvm"})
    pipeline = tvm.relax.get_default_pipeline(target) if _is_fused(job) else "default"
    executable = tvm.compile(imported.module, target, relax_pipeline=pipeline)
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


def _compile_script(job: Job) -> str:
    pipeline = ", relax_pipeline=tvm.relax.get_default_pipeline(target)" if _is_fused(job) else ""
    return (
        "import tvm\n"
        'target = tvm.target.Target({"kind": "llvm"})\n'
        f"executable = tvm.compile(module, target{pipeline})\n"
        'main = tvm.relax.VirtualMachine(executable, tvm.cpu())["main"]\n'
        "result = main(*map(tvm.runtime.tensor, feeds))\n"
        'outputs = [y.numpy() for y in ([result] if hasattr(result, "numpy") else result)]'
    )


def _is_fused(job: Job) -> bool:
    pipeline = job.settings.get("pipeline", "default")
    if pipeline not in PIPELINES:
        raise ValueError(unknown("TVM pipeline", str(pipeline), PIPELINES))
    return pipeline == "fused"


def _reordered(items: Sequence[np.ndarray], order: list[int] | None) -> list[np.ndarray]:
    return list(items) if order is None else [items[i] for i in order]


FROM_TORCH = Stage(
    "import",
    _from_torch,
    "from tvm.relax.frontend.torch import from_exported_program\n"
    "module = from_exported_program(program)",
    needs=("tvm.relax.frontend.torch",),
)
FROM_ONNX = Stage("import", _from_onnx, _from_onnx_script, needs=("tvm.relax.frontend.onnx",))
FROM_TFLITE = Stage(
    "import",
    _from_tflite,
    "import tflite\n"
    "from tvm.relax.frontend.tflite import from_tflite\n"
    "lite = tflite.Model.GetRootAsModel(flatbuffer, 0)\n"
    "graph, signature = lite.Subgraphs(0), lite.SignatureDefs(0)\n"
    "names = [spec.name.encode() for spec in specs]  # TFLite reorders inputs and outputs\n"
    "ins = map(signature.Inputs, range(signature.InputsLength()))\n"
    "feed_of = {x.TensorIndex(): names.index(x.Name()) for x in ins}\n"
    "shapes = {graph.Tensors(i).Name().decode(): example[n].shape for i, n in feed_of.items()}\n"
    "module = from_tflite(lite, shape_dict=shapes)\n"
    "feeds = [feeds[feed_of[i]] for i in graph.InputsAsNumpy()]",
    needs=("tflite", "tvm.relax.frontend.tflite"),
)
COMPILE = Stage("compile", _compile, _compile_script, needs=("tvm",))
COMPILE_TFLITE = replace(
    COMPILE,
    script=lambda job: (
        f"{_compile_script(job)}\n"
        "by_index = dict(zip(graph.OutputsAsNumpy(), outputs))\n"
        "outs = sorted(map(signature.Outputs, range(len(outputs))), key=lambda y: y.Name())\n"
        "outputs = [by_index[y.TensorIndex()] for y in outs]"
    ),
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
            (*TRACED, tf_model.TO_TFLITE, FROM_TFLITE, TRANSFORM, COMPILE_TFLITE),
            lowers_to_half=True,
        ),
    ),
    module="tvm",
    requirement="pytest-op-oracle[tvm]",
    label=lambda: "TVM",
    settings=(*SETTINGS, "pipeline"),
    hurry_note="TVM compiled at LLVM opt-level 0. "
    "Each new finding was confirmed alone, at the default level.",
)
