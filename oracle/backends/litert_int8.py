"""LiteRT in int8: TensorFlow's quantiser, and an interpreter whose every tensor can be read."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from oracle.quantised import tflite_graph
from oracle.quantised.evidence import Examiner
from oracle.route import Job, Stage
from oracle.stages.quantiser import is_static, per_channel, scheme

# Its kernels are signed, so uint8 is only the type of the model's inputs and outputs.
SCHEMES = ("static_s8s8", "static_u8s8", "dynamic_s8")


def _quantise(function: Any, job: Job) -> bytes:
    import tensorflow as tf

    def named_outputs(*feeds: Any) -> dict[str, Any]:
        results = tf.nest.flatten(function.python_function(*feeds))
        return {f"output_{index:03}": result for index, result in enumerate(results)}

    flat = tf.function(named_outputs, function.input_signature, autograph=False)
    converter = tf.lite.TFLiteConverter.from_concrete_functions(
        [flat.get_concrete_function()], tf.Module()
    )
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if not per_channel(job):
        # The converter has no public way to ask for one scale for a whole weight.
        converter._experimental_disable_per_channel = True
    if is_static(job):
        converter.representative_dataset = lambda: [dict(zip(job.names, job.example, strict=True))]
    if scheme(job) == "static_u8s8":
        converter.inference_input_type = converter.inference_output_type = tf.uint8
    flatbuffer = converter.convert()
    return flatbuffer


def _load(flatbuffer: bytes, job: Job) -> Any:
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    # Every tensor becomes an output. Asking the interpreter to keep them would change its kernels.
    model = schema.ModelT.InitFromPackedBuf(flatbuffer)
    graph, builder = model.subgraphs[0], flatbuffers.Builder()
    inner = [*map(int, [*graph.inputs, *(i for op in graph.operators or () for i in op.outputs)])]
    graph.outputs = [*dict.fromkeys([*map(int, graph.outputs), *inner[len(graph.inputs) :]])]
    builder.Finish(model.Pack(builder), b"TFL3")
    kernels = OpResolverType.AUTO if job.optimize else OpResolverType.BUILTIN_REF
    plain, reader = (
        Interpreter(model_content=each, experimental_op_resolver_type=kernels)
        for each in (flatbuffer, bytes(builder.Output()))
    )
    if plain.get_signature_list():
        inputs = plain.get_signature_runner().get_input_details()
        named = plain.get_signature_runner().get_output_details()
    else:
        inputs = {each["name"]: each for each in plain.get_input_details()}
        named = {each["name"]: each for each in plain.get_output_details()}
    job.output_names = sorted(named)
    returned = [named[name] for name in sorted(named)]

    def quantised(array: np.ndarray, details: Any) -> np.ndarray:
        (scale, zero), dtype = details["quantization"], details["dtype"]
        if scale and array.dtype.kind == "f":
            array = (np.round(array / scale) + zero).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
        return np.asarray(array, dtype)

    def real(details: Any) -> np.ndarray:
        (scale, zero), array = details["quantization"], plain.get_tensor(details["index"])
        return np.asarray((array - np.float64(zero)) * scale, "float32") if scale else array

    def tensors(arrays: Sequence[np.ndarray]) -> tuple[Any, Any, Any]:
        fed = [(inputs[name], array) for name, array in zip(job.names, arrays, strict=True)]
        for interpreter in (plain, reader):
            for details, array in fed:
                interpreter.resize_tensor_input(details["index"], array.shape)
            interpreter.allocate_tensors()
            # The source starts each call afresh, and a fused recurrent layer would not.
            interpreter.reset_all_variables()
            for details, array in fed:
                interpreter.set_tensor(details["index"], quantised(array, details))
            interpreter.invoke()
        return (
            {details["index"]: array for details, array in fed},
            {index: reader.get_tensor(index) for index in inner},
            {details["index"]: real(details) for details in returned},
        )

    order = [details["index"] for details in returned]
    if job.is_repro:

        def run(arrays: Sequence[np.ndarray]) -> Any:
            _, read, results = tensors(arrays)
            return [*map(results.get, order), *read.values()]
    else:
        constants = tflite_graph.constants_of(model, flatbuffer)
        run = Examiner(lambda arrays: tflite_graph.read(model, constants, *tensors(arrays), order))
    return run


QUANTISE = Stage("convert", _quantise, component="tensorflow", part="converter")
LOAD = Stage(
    "load", _load, needs=("ai_edge_litert.interpreter",), component="ai-edge-litert", part="kernel"
)
