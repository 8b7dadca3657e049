"""LiteRT in a lossy precision: an interpreter whose every tensor can be read."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from oracle.quantised import tflite_graph
from oracle.quantised.evidence import Examiner
from oracle.route import Job, Stage
from oracle.stages.quantiser import BLOCK
from oracle.stages.tf_model import TFLITE_FILE

# Its kernels are signed, so uint8 is only the type of the model's inputs and outputs.
CELLS = {
    "int8": ("static_s8s8", "static_u8s8", "dynamic_s8", "static_s16s8"),
    "int4": ("blocks_s4",),
}
SCHEMES = {
    "float16": (),
    "int8": ("static_s8s8", "dynamic_s8", "static_s16s8"),
    "int4": CELLS["int4"],
}
# The quantiser pins an older runtime than ours, and works with ours.
NEEDS = {"int4": ("ai_edge_quantizer", "pip install --no-deps ai-edge-quantizer immutabledict")}


def layers_of_odd_width(flatbuffer: bytes) -> Iterator[str]:
    """A pattern for each layer whose weight's rows are no multiple of the block size."""
    from ai_edge_litert import schema_py_generated as schema

    model = schema.ModelT.InitFromPackedBuf(flatbuffer)
    layers = schema.BuiltinOperator.FULLY_CONNECTED, schema.BuiltinOperator.EMBEDDING_LOOKUP
    for graph in model.subgraphs:
        for op in graph.operators or ():
            is_layer = model.operatorCodes[op.opcodeIndex].builtinCode in layers
            if is_layer and graph.tensors[op.inputs[1]].shape[-1] % BLOCK:
                yield f"^{re.escape(graph.tensors[op.outputs[0]].name.decode())};?$"


def _quantise(flatbuffer: bytes, job: Job) -> bytes:
    from ai_edge_quantizer import quantizer, recipe

    quantiser = quantizer.Quantizer(bytearray(flatbuffer), recipe.dynamic_wi4b32_afp32())
    if job.is_of_a_model:
        # It would fail on these, where the other backends' quantisers leave them in float.
        for name in layers_of_odd_width(flatbuffer):
            quantiser.update_quantization_recipe(name, "*", algorithm_key="no_quantize")
    flatbuffer = bytes(quantiser.quantize().quantized_model)
    return flatbuffer


def as_stored(array: np.ndarray, details: Any) -> np.ndarray:
    """An input with a scale is fed the integers that stand for these floats."""
    (scale, zero), dtype = details["quantization"], details["dtype"]
    if scale and array.dtype.kind == "f":
        array = (np.round(array / scale) + zero).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    return np.asarray(array, dtype)


def as_real(array: np.ndarray, details: Any) -> np.ndarray:
    scale, zero = details["quantization"]
    # The interpreter gives a result of rank 0 as a scalar.
    return np.asarray(((array - np.float64(zero)) * scale).astype("float32") if scale else array)


def _load(flatbuffer: bytes, job: Job) -> Any:
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    # Every tensor becomes an output. Asking the interpreter to keep them would change its kernels.
    model = schema.ModelT.InitFromPackedBuf(flatbuffer)
    graph, builder = model.subgraphs[0], flatbuffers.Builder()
    inner = [*map(int, [*graph.inputs, *(i for op in graph.operators or () for i in op.outputs)])]
    # A variable's handle and a list have no values.
    handles = schema.TensorType.RESOURCE, schema.TensorType.VARIANT
    inner = [index for index in inner if graph.tensors[index].type not in handles]
    # A delegate never writes a weight that is widened from float16.
    halves = {i for i, each in enumerate(graph.tensors) if each.type == schema.TensorType.FLOAT16}
    stored = halves.difference(inner)
    widened = [
        op.outputs[0]
        for op in graph.operators or ()
        if len(op.inputs) == 1 and op.inputs[0] in stored
    ]
    inner = [index for index in inner if index not in widened]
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

    def value_of(index: int, shapes: dict[int, Any]) -> np.ndarray:
        # The Python binding cannot return an empty tensor.
        shape, dtype = shapes[index]
        return reader.get_tensor(index) if np.prod(shape) else np.empty(shape, dtype)

    def tensors(arrays: Sequence[np.ndarray]) -> tuple[Any, Any, Any]:
        fed = [(inputs[name], array) for name, array in zip(job.names, arrays, strict=True)]
        for interpreter in (plain, reader):
            for details, array in fed:
                interpreter.resize_tensor_input(details["index"], array.shape)
            interpreter.allocate_tensors()
            # The source starts each call afresh, and a fused recurrent layer would not.
            interpreter.reset_all_variables()
            for details, array in fed:
                interpreter.set_tensor(details["index"], as_stored(array, details))
            interpreter.invoke()
        listed = (*reader.get_input_details(), *reader.get_output_details())
        shapes = {each["index"]: (each["shape"], each["dtype"]) for each in listed}
        return (
            {details["index"]: array for details, array in fed},
            {index: value_of(index, shapes) for index in inner},
            {x["index"]: as_real(plain.get_tensor(x["index"]), x) for x in returned},
        )

    order = [details["index"] for details in returned]
    if job.is_repro:

        def run(arrays: Sequence[np.ndarray]) -> Any:
            _, read, results = tensors(arrays)
            return [*map(results.get, order), *read.values()]
    else:
        constants = tflite_graph.constants_of(model, flatbuffer)
        run = Examiner(
            lambda arrays: tflite_graph.read(model, constants, *tensors(arrays), order),
            job.constants.values(),
        )
    return run


# TensorFlow's converter has no blocks. It does all other lowering.
QUANTISE = Stage(
    "quantise",
    _quantise,
    component="ai-edge-quantizer",
    part="converter",
    only_in=("int4",),
    needs=("ai_edge_quantizer",),
    kept=TFLITE_FILE,
)
READ = Stage(
    "load", _load, needs=("ai_edge_litert.interpreter",), component="ai-edge-litert", part="kernel"
)
