"""An ONNX model. Its reference is the `onnx` package's own evaluator, and never a backend."""

import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from oracle.core.case import Case
from oracle.core.model import Node, Piece
from oracle.core.verdict import Reference
from oracle.errors import UsageError
from oracle.frameworks.graph import DUMMY_INPUT, Graph, Part, source_line
from oracle.generate.model_inputs import Arrays, Declared

FLOATS = (TensorProto.FLOAT, TensorProto.FLOAT16)
# Ops through which exporters compute a shape.
SIZE_ARITHMETIC = {"Gather", "Slice", "Concat", "Squeeze", "Unsqueeze", "Reshape", "Cast"}
SIZE_ARITHMETIC |= {"Add", "Sub", "Mul", "Div"}


class OnnxGraph(Graph):
    source = "ONNX's reference evaluator"

    def __init__(self, file: str) -> None:
        self.file, self._model = file, onnx.load(file, format="protobuf")
        graph = self._model.graph
        if not graph.output:
            raise UsageError(f"{file} is not an ONNX model: it has no graph")
        self.weights = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
        self.declared = {x.name: _declared(x) for x in graph.input if x.name not in self.weights}
        self.outputs = [each.name for each in graph.output]
        self.nodes = []
        self._protos: dict[str, Any] = {}
        sizes: set[str] = set()
        literals = set(self.weights)
        for place, proto in enumerate(graph.node):
            node = _node(proto, f"{proto.name or proto.op_type}")
            node.name += f"#{place}" * (node.name in self._protos)
            on_sizes = {*node.inputs} - literals <= sizes and not sizes.isdisjoint(node.inputs)
            if proto.op_type in ("Shape", "Size") or (on_sizes and node.op in SIZE_ARITHMETIC):
                sizes.update(node.outputs)
            if proto.op_type == "Constant":
                literals.update(node.outputs)
            node.computes_sizes = proto.op_type == "Constant" or not sizes.isdisjoint(node.outputs)
            self.nodes.append(node)
            self._protos[node.name] = proto

    def example(self) -> None:
        return None

    def native(self, inputs: Arrays) -> list[np.ndarray]:
        return [*map(np.asarray, ReferenceEvaluator(self._model).run(None, inputs))]

    def record(self, inputs: Arrays) -> Arrays:
        seen = ReferenceEvaluator(self._model).run(None, inputs, intermediate=True)
        return {n: np.asarray(v) for n, v in seen.items() if isinstance(v, np.ndarray | np.generic)}

    def evaluate(self, part: Part, inputs: Arrays, wide: bool) -> list[np.ndarray]:
        arrays = inputs | part.constants
        untyped = [*map(helper.make_empty_tensor_value_info, arrays)]
        model = self._build(
            part, untyped, [*map(helper.make_empty_tensor_value_info, _results(part))]
        )
        for node in model.graph.node if wide else ():
            _widen(node)
        results = ReferenceEvaluator(model).run(None, arrays)
        return [*map(np.asarray, results)]

    def emit(self, part: Part, case: Case, reference: Reference, folder: str) -> Piece:
        def typed(name: str, array: np.ndarray, shape: list[Any]) -> Any:
            return helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(array.dtype), shape
            )

        feeds = [
            typed(
                name, a, [dict(case.symbols.get(name, ())).get(i, n) for i, n in enumerate(a.shape)]
            )
            for name, a in case.runs[0].items()
        ]
        seen = self._seen[0] | {f"{DUMMY_INPUT}_out": np.ones(1, "float32")}
        outputs = [typed(name, seen[name], [None] * seen[name].ndim) for name in _results(part)]
        model = self._build(part, feeds, outputs)
        model.graph.initializer.extend(
            numpy_helper.from_array(a, n) for n, a in part.constants.items()
        )
        onnx.save(model, file := Path(folder, f"{uuid.uuid4().hex}.onnx"))
        return Piece(Case({}, {}, case.runs, case.symbols), reference, str(file))

    def _build(self, part: Part, inputs: list[Any], outputs: list[Any]) -> Any:
        nodes = [self._protos[node.name] for node in part.nodes]
        if DUMMY_INPUT in part.feeds:
            nodes.append(helper.make_node("Neg", [DUMMY_INPUT], [f"{DUMMY_INPUT}_out"]))
        return helper.make_model(
            helper.make_graph(nodes, "piece", inputs, outputs),
            ir_version=max(self._model.ir_version, 4),
            opset_imports=self._model.opset_import,
            functions=self._model.functions,
        )


def _results(part: Part) -> list[str]:
    return [*part.outputs, *([f"{DUMMY_INPUT}_out"] if DUMMY_INPUT in part.feeds else [])]


def _declared(value: Any) -> Declared:
    tensor = value.type.tensor_type
    shape = [
        dim.dim_value if dim.dim_value > 0 else dim.dim_param or f"{value.name}_{axis}"
        for axis, dim in enumerate(tensor.shape.dim)
    ]
    return Declared(helper.tensor_dtype_to_np_dtype(tensor.elem_type).name, shape)


def _node(proto: Any, name: str) -> Node:
    def plain(value: Any) -> Any:
        if isinstance(value, list):
            return [*map(plain, value)]
        if isinstance(value, TensorProto):
            return np.array2string(numpy_helper.to_array(value), threshold=8)
        if isinstance(value, bytes):
            return value.decode(errors="replace")
        return (
            value
            if isinstance(value, int)
            else f"{value:.7g}"
            if isinstance(value, float)
            else "..."
        )

    # torch's exporter records where each node came from.
    about = {each.key: each.value for each in proto.metadata_props}
    scopes = [each.partition(":")[0] for each in about.get("namespace", "").split("/")]
    return Node(
        name,
        proto.op_type,
        list(dict.fromkeys(_reads(proto))),
        [each for each in proto.output if each],
        {each.name: plain(helper.get_attribute_value(each)) for each in proto.attribute},
        scopes[-2] if len(scopes) > 1 else name.rpartition("/")[0],
        source_line(about.get("pkg.torch.onnx.stack_trace", "")),
    )


def _reads(proto: Any) -> Iterator[str]:
    """A branch or a loop's body also reads values from around it."""
    yield from filter(None, proto.input)
    for body in (each.g for each in proto.attribute if each.HasField("g")):
        own = {each.name for each in (*body.input, *body.initializer)}
        own |= {name for node in body.node for name in node.output}
        yield from (name for node in body.node for name in _reads(node) if name not in own)


def _widen(node: Any) -> None:
    for each in node.attribute:
        if each.name in ("to", "dtype") and each.i in FLOATS:
            each.i = TensorProto.DOUBLE
        elif each.HasField("t") and each.t.data_type in FLOATS:
            each.t.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(each.t).astype(float)))
        elif each.name in ("value_float", "value_floats"):
            value = np.array(helper.get_attribute_value(each), float)
            each.CopyFrom(helper.make_attribute("value", numpy_helper.from_array(value)))
        for inner in each.g.node:
            _widen(inner)
