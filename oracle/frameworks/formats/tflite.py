"""A TFLite flatbuffer. It has no reference of its own, so it is held to its source."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from oracle.core.model import Declared, Interface
from oracle.core.precision import DEFAULT
from oracle.errors import UsageError, unknown
from oracle.frameworks.formats import ModelFormat
from oracle.frameworks.probing.file_constants import summarised
from oracle.frameworks.source_model import SourceModel
from oracle.quantised.tflite_graph import PACKED, constants_of
from oracle.stages import tf_model


def _interface(path: str) -> Interface:
    from ai_edge_litert.interpreter import Interpreter

    def declared(name: str, details: dict[str, Any], ones_may_vary: bool = False) -> Declared:
        free = (-1, 1) if ones_may_vary else (-1,)
        sizes = enumerate(details["shape_signature"].tolist())
        shape = [f"{name}_{axis}" if size in free else size for axis, size in sizes]
        # An input or an output with a scale stands for floats.
        return Declared(
            "float32" if details["quantization"][0] else details["dtype"].__name__, shape
        )

    interpreter = Interpreter(model_path=path)
    if len(signatures := interpreter.get_signature_list()) > 1:
        raise UsageError(
            f"{path} has the signatures {', '.join(signatures)}, and a check is of one: "
            "name it, with --set litert.signature=NAME"
        )
    if signatures:
        runner = interpreter.get_signature_runner()
        inputs, outputs = runner.get_input_details(), runner.get_output_details()
    else:
        inputs = {each["name"]: each for each in interpreter.get_input_details()}
        outputs = {each["name"]: each for each in interpreter.get_output_details()}
    # A quantiser that adds a step after an output may declare its dynamic sizes as 1.
    is_dynamic = any(-1 in each["shape_signature"] for each in inputs.values())
    return Interface(
        {name: declared(name, each) for name, each in inputs.items()},
        {name: declared(name, outputs[name], is_dynamic) for name in sorted(outputs)},
        _precision(path, interpreter.get_tensor_details()),
        constants=summarised(_constant_arguments(Path(path).read_bytes())),
    )


def _precision(path: str, tensors: list[dict[str, Any]]) -> str:
    from ai_edge_litert import schema_py_generated as schema

    # The interpreter calls these int8, and does not show the scales of blocks.
    graph = schema.Model.GetRootAs(Path(path).read_bytes()).Subgraphs(0)
    types = {graph.Tensors(index).Type() for index in range(graph.TensorsLength())}
    if types & {getattr(schema.TensorType, name.upper()) for name in PACKED}:
        return "int4"
    if any(len(each["quantization_parameters"]["scales"]) for each in tensors):
        return "int8"
    return "float16" if any(each["dtype"] is np.float16 for each in tensors) else DEFAULT


def _with_signature(path: str, name: str, folder: str) -> str:
    from ai_edge_litert.tools import flatbuffer_utils

    model = flatbuffer_utils.read_model(path)
    signatures = {each.signatureKey.decode(): each for each in model.signatureDefs or ()}
    if name not in signatures:
        raise UsageError(f"{path}: {unknown('signature', name, signatures)}")
    # An interpreter runs the first graph.
    graphs, place = model.subgraphs, signatures[name].subgraphIndex
    graphs[0], graphs[place] = graphs[place], graphs[0]
    model.signatureDefs, signatures[name].subgraphIndex = [signatures[name]], 0
    flatbuffer_utils.write_model(model, file := f"{folder}/signature.tflite")
    return file


def _open(path: str) -> SourceModel:
    from oracle.frameworks.tflite_source import TfliteModel

    if (interface := _interface(path)).precision != DEFAULT:
        raise UsageError(f"--against takes a source model, and {path} is in {interface.precision}")
    return TfliteModel(Path(path).read_bytes(), interface)


def _constant_arguments(flatbuffer: bytes) -> Iterator[tuple[str, np.ndarray]]:
    from ai_edge_litert import schema_py_generated as schema

    model = schema.ModelT.InitFromPackedBuf(flatbuffer)
    names = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
    stored = constants_of(model, flatbuffer)
    for operator in model.subgraphs[0].operators or ():
        code = model.operatorCodes[operator.opcodeIndex]
        name = names.get(max(code.builtinCode, code.deprecatedBuiltinCode), "")
        yield from ((name, stored[index]) for index in operator.inputs if index in stored)


FORMAT = ModelFormat(
    (".tflite",),
    "a TFLite model",
    "ai_edge_litert.interpreter",
    (tf_model.TO_TFLITE,),
    load=tf_model.TFLITE_FILE.load,
    open_for_quantised=_open,
    interface=_interface,
    with_signature=_with_signature,
    backend="litert",
    unknown_source="tf.",
)
