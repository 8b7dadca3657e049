"""IREE on the CPU, through ONNX. It is found by its entry point, as another package's would be."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from oracle.backends.onnx_routes import onnx_route
from oracle.core.calling import Ports
from oracle.route import Backend, Job, Runner, Stage
from oracle.stages.onnx_files import with_shapes

# IREE lowers float64 to float32 unless it is told not to.
FLAGS = ["--iree-llvmcpu-target-cpu=generic", "--iree-input-demote-f64-to-f32=false"]


def _import(onnx_file: str, job: Job) -> tuple[str, str, list[str]]:
    """The model as MLIR, the name of its function, and the names of that function's inputs."""
    import onnx
    from iree.compiler import ir
    from iree.compiler.extras import onnx_importer

    model = with_shapes(onnx.load(onnx_file, format="protobuf"))
    info = onnx_importer.ModelInfo(model)
    module = info.create_module(context=ir.Context()).operation
    onnx_importer.NodeImporter.define_function(info.main_graph, module).import_all()
    job.output_names = [output.name for output in model.graph.output]
    return module.get_asm(assume_verified=True), model.graph.name, [*info.main_graph.input_map]


def _compile(imported: tuple[str, str, list[str]], job: Job) -> Any:
    from iree import compiler, runtime

    text, name, inputs = imported
    binary = compiler.compile_str(text, target_backends=["llvm-cpu"], extra_args=FLAGS)
    if job.output:
        Path(job.output, "model.vmfb").write_bytes(binary)
        binary = Path(job.output, "model.vmfb").read_bytes()
    function = runtime.load_vm_flatbuffer(binary, driver="local-sync")[name]

    def run(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        named = dict(zip(job.names, arrays, strict=True))
        results = function(*(named[each] for each in inputs))
        return [each.to_host() for each in (results if isinstance(results, tuple) else [results])]

    return Runner(run, ports=Ports.by_place(len(job.names), [*map(job.names.index, inputs)]))


def _open_file(folder: str) -> Any:
    from iree import runtime

    module = runtime.load_vm_flatbuffer(
        Path(folder, "model.vmfb").read_bytes(), driver="local-sync"
    )
    names = module.vm_module.function_names
    function = module[next(name for name in names if "$" not in name and name != "__init")]

    def run(feeds: dict[int, np.ndarray]) -> list[np.ndarray]:
        results = function(*(feeds[place] for place in sorted(feeds)))
        return [each.to_host() for each in (results if isinstance(results, tuple) else [results])]

    return run


IMPORT = Stage(
    "import", _import, needs=("onnx", "iree.compiler.extras.onnx_importer"), takes="onnx"
)
COMPILE = Stage("compile", _compile, needs=("iree.runtime",))
BACKEND = Backend(
    "iree",
    (
        onnx_route("iree", "torch", (IMPORT, COMPILE), tier="quick"),
        onnx_route("iree", "tf", (IMPORT, COMPILE)),
    ),
    module="iree-base-compiler",
    requirement="pytest-op-oracle[iree]",
    label=lambda: "IREE",
    settings=("float32", "simplify"),
    refusals=r"failed to legalize operation 'torch\.(operator|aten)",
    open_file=_open_file,
    suffixes=(".vmfb",),
)
