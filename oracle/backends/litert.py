"""LiteRT, through its own interpreter. The converter is TensorFlow's."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from oracle.backends import litert_gpu
from oracle.backends import litert_lossy as lossy
from oracle.backends.litert_lossy import as_real, as_stored
from oracle.backends.litert_state import restart, state_of
from oracle.core.calling import Ports
from oracle.judge.devices import WEBGPU
from oracle.route import Backend, Job, Lowering, Route, Runner, Stage
from oracle.stages import tf_model, torch_model, torch_to_tflite

# litert-torch converts with no 64-bit types, unless it is asked for them.
NARROWS = {"int64": "int32", "float64": "float32"}


def as_declared(array: np.ndarray, details: Any) -> np.ndarray:
    is_narrowed = NARROWS.get(array.dtype.name) == np.dtype(details["dtype"]).name
    return array.astype(details["dtype"]) if is_narrowed else array


def _load(flatbuffer: bytes, job: Job) -> Any:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    if job.output:
        Path(job.output, "model.tflite").write_bytes(flatbuffer)
        flatbuffer = Path(job.output, "model.tflite").read_bytes()
    kernels = OpResolverType.AUTO if job.optimize else OpResolverType.BUILTIN_REF

    def start() -> Any:
        return Interpreter(model_content=flatbuffer, experimental_op_resolver_type=kernels)

    # In a list, so that a reset can replace it.
    loaded = [start()]

    def details() -> list[dict[str, Any]]:
        interpreter = loaded[0]
        if not interpreter.get_signature_list():
            both = interpreter.get_input_details(), interpreter.get_output_details()
            return [{each["name"]: each for each in listed} for listed in both]
        # Only for the names: its call fails as a whole if one output is empty. No runner may be
        # kept, or the interpreter refuses to allocate.
        runner = interpreter.get_signature_runner()
        return [runner.get_input_details(), runner.get_output_details()]

    inputs, names = details()[0], sorted(details()[1])
    job.output_names = names

    def read(output: dict[str, Any]) -> np.ndarray:
        # The Python binding cannot return an empty tensor, whose shape and dtype are all there is.
        if 0 in output["shape"]:
            return np.empty(output["shape"], output["dtype"])
        array = loaded[0].get_tensor(output["index"])
        return as_real(array, output) if job.is_quantised else array

    def run(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        interpreter = loaded[0]
        named = dict(zip(job.names, arrays, strict=True))
        if job.is_quantised:
            named = {name: as_stored(named[name], each) for name, each in inputs.items()}
        fed = {each["index"]: as_declared(named[name], each) for name, each in inputs.items()}
        for index, array in fed.items():
            interpreter.resize_tensor_input(index, array.shape)
        interpreter.allocate_tensors()
        for index, array in fed.items():
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        outputs = details()[1]
        return [read(outputs[name]) for name in names]

    return Runner(
        run,
        ports=Ports.by_name(job.names, [*inputs], names),
        **state_of(flatbuffer, functools.partial(restart, loaded, start)),
    )


def _load_plainly(flatbuffer: bytes, job: Job) -> Any:
    from ai_edge_litert.interpreter import Interpreter

    signature = Interpreter(model_content=flatbuffer).get_signature_runner()

    def run(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        named, declared = zip(job.names, arrays, strict=True), signature.get_input_details()
        results = signature(**{name: as_declared(x, declared[name]) for name, x in named})
        return [results[name] for name in sorted(results)]

    return run


def _open_file(folder: str) -> Any:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(f"{folder}/model.tflite")

    def run(feeds: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        # A fused recurrent layer would start from where the last call left it. The variables that
        # a model assigns to are not among these.
        interpreter.allocate_tensors()
        interpreter.reset_all_variables()
        signature = interpreter.get_signature_runner()
        declared = signature.get_input_details()
        return signature(**{name: as_declared(x, declared[name]) for name, x in feeds.items()})

    return run


LOAD = Stage(
    "load",
    _load,
    needs=("ai_edge_litert.interpreter",),
    component="ai-edge-litert",
    part="kernel",
    plainly=_load_plainly,
)
CONVERTING = (tf_model.FUNCTION, tf_model.TRACE, tf_model.TO_TFLITE)
LOWERING = Lowering(
    lossy.SCHEMES,
    (*CONVERTING, lossy.QUANTISE, LOAD),
    reading=lossy.READ,
    cells=lossy.CELLS,
    needs=lossy.NEEDS,
)
BACKEND = Backend(
    "litert",
    (
        Route(
            "tf.tflite",
            "tf",
            (*CONVERTING, LOAD),
            tier="quick",
            lowers_to=tf_model.TFLITE_PRECISIONS,
            lowering=LOWERING,
        ),
        Route(
            "tf.tflite-gpu",
            "tf",
            (*CONVERTING, litert_gpu.LOAD),
            tier="named",
            lowers_to=tf_model.TFLITE_PRECISIONS,
            device=WEBGPU,
            optional=True,
            open_file=litert_gpu.open_file,
        ),
        Route(
            "torch.litert",
            "torch",
            (torch_model.MODULE, torch_model.EXPORT, torch_to_tflite.TO_TFLITE, LOAD),
            tier="named",
            narrows=NARROWS,
            optional=True,
        ),
    ),
    module="ai_edge_litert",
    requirement="pytest-op-oracle[litert]",
    label=lambda: "LiteRT",
    aliases=("tflite",),
    settings=("signature", "scheme"),
    boilerplate=litert_gpu.BOILERPLATE,
    refusals=f"{tf_model.TFLITE_REFUSALS}|Lowering not found",
    open_file=_open_file,
    suffixes=(".tflite",),
)
