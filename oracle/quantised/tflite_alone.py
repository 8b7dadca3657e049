"""One operator of a TFLite model as a function, which LiteRT's reference kernels compute."""

import copy
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oracle.quantised.graph import Array, Compute, Operand


def function_of(
    model: Any,
    operator: Any,
    values: Mapping[str, Array],
    data: Sequence[Operand],
    place: int,
    has_body: bool,
) -> Compute:
    """Of the `data`, for the output in that place. Other inputs keep their recorded `values`."""
    tensors, output = model.subgraphs[0].tensors, int(operator.outputs[place])
    own = [index for index in map(int, operator.inputs) if index >= 0 and str(index) in values]
    fed = [*dict.fromkeys(x for x in own if model.buffers[tensors[x].buffer].data is None)]

    @functools.cache
    def flatbuffer() -> bytes:
        return _with_only(model, operator, fed)

    def compute(*arrays: Array) -> Array:
        from ai_edge_litert.interpreter import Interpreter, OpResolverType

        given = {each.name: array for each, array in zip(data, arrays, strict=True)}
        recorded = {index: values[str(index)] for index in fed}
        feeds = {
            i: np.asarray(given.get(str(i), x), _widened(x.dtype)) for i, x in recorded.items()
        }
        # A loop's body may have weights in blocks, for which there is no reference kernel.
        kernels = OpResolverType.AUTO if has_body else OpResolverType.BUILTIN_REF
        interpreter = Interpreter(model_content=flatbuffer(), experimental_op_resolver_type=kernels)
        for index, array in feeds.items():
            interpreter.resize_tensor_input(index, array.shape)
        interpreter.allocate_tensors()
        for index, array in feeds.items():
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return interpreter.get_tensor(output)

    return compute


def _widened(dtype: np.dtype) -> np.dtype:
    """A weight in float16 is recorded as it is stored, and read in float32."""
    return np.dtype("float32") if dtype == np.float16 else dtype


def _with_only(model: Any, operator: Any, inputs: list[int]) -> bytes:
    """It keeps the other graphs, which a loop runs, and drops the weights that it does not read."""
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema

    alone, graph = copy.copy(model), copy.copy(model.subgraphs[0])
    graph.operators, graph.inputs, graph.outputs = [operator], inputs, operator.outputs
    alone.subgraphs, alone.signatureDefs, alone.metadata = [graph, *model.subgraphs[1:]], [], []
    used = {graph.tensors[index].buffer for index in operator.inputs if index >= 0}
    used |= {each.buffer for inner in model.subgraphs[1:] for each in inner.tensors}
    alone.buffers = [x if i in used else schema.BufferT() for i, x in enumerate(model.buffers)]
    builder = flatbuffers.Builder()
    builder.Finish(alone.Pack(builder), b"TFL3")
    return bytes(builder.Output())
