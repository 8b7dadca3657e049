"""An ONNX model. Its reference is the `onnx` package's own evaluator, and never a backend."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper, version_converter
from onnx.reference import ReferenceEvaluator

from oracle.core.case import Case
from oracle.core.model import Arrays, Declared, InputPlan, Node, Piece
from oracle.core.verdict import Reference
from oracle.errors import UsageError
from oracle.frameworks.graph import DUMMY_INPUT, DUMMY_OUTPUT, Graph, Part, mark_sizes, source_line
from oracle.frameworks.onnx_kernels import KERNELS
from oracle.frameworks.source_model import BFLOAT16, NoReference, SourceModel, flat_paths
from oracle.judge.exceptions import summary
from oracle.quantised.onnx_graph import is_quantised

FLOATS = (TensorProto.FLOAT, TensorProto.FLOAT16)
# Ops through which exporters compute a shape.
SIZE_ARITHMETIC = {"Gather", "Slice", "Concat", "Squeeze", "Unsqueeze", "Reshape", "Cast"}
SIZE_ARITHMETIC |= {"Add", "Sub", "Mul", "Div"}
# The evaluator has only the later definitions of many ops, so a node is upgraded to this opset.
EVALUATED_OPSET = 21


class OnnxModel(SourceModel):
    def __init__(self, file: str) -> None:
        model = read(file)
        casts = [
            each.i for node in model.graph.node for each in node.attribute if each.name == "to"
        ]
        if TensorProto.BFLOAT16 in (*casts, *(each.data_type for each in model.graph.initializer)):
            raise UsageError(BFLOAT16)
        self._declared = inputs_of(model)
        self._graph = OnnxGraph(model)
        self.is_quantised = is_quantised(model)

    def declared(self, input_plan: InputPlan) -> dict[str, Declared]:
        return self._declared

    def run(self, inputs: Arrays, earlier: Sequence[Arrays] = ()) -> Arrays:
        outputs = self._graph.run(self._graph.whole, inputs)
        for name, array in zip(self._graph.outputs, outputs, strict=True):
            if array.dtype.kind not in "fiub":
                raise NoReference(f"the output {name!r} is not a tensor of numbers: remove it")
        return dict(zip(flat_paths(len(outputs)), outputs, strict=True))

    def graph(self, inputs: Arrays) -> Graph:
        return self._graph


class OnnxGraph(Graph):
    source = "ONNX's reference evaluator"

    def __init__(self, model: Any) -> None:
        graph = model.graph
        self.inputs, self.outputs = [*inputs_of(model)], [each.name for each in graph.output]
        self.weights = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
        self.nodes = []
        # Copies, so that the model and its own copy of the weights can be freed.
        self._protos: dict[str, Any] = {}
        self._functions = [
            onnx.FunctionProto.FromString(x.SerializeToString()) for x in model.functions
        ]
        self._opsets = {x.domain: x.version for x in model.opset_import}
        self._ir_version = max(model.ir_version, 4)
        self._evaluators: dict[object, Any] = {}
        for place, proto in enumerate(graph.node):
            node = node_of(proto, f"{proto.name or proto.op_type}")
            node.name += f"#{place}" if node.name in self._protos else ""
            self.nodes.append(node)
            self._protos[node.name] = onnx.NodeProto.FromString(proto.SerializeToString())
        mark_sizes(self.nodes, self.weights, ("Shape", "Size"), SIZE_ARITHMETIC)
        self.header = f"opset {self._opsets.get('')} and IR version {self._ir_version}"

    def compute(self, node: Node, arguments: dict[str, Any], wide: bool) -> list[Any]:
        types = [(getattr(x, "dtype", ""), getattr(x, "shape", "")) for x in arguments.values()]
        try:
            if (key := (node.name, wide, *types)) not in self._evaluators:
                self._evaluators[key] = self._evaluator(node, arguments, wide)
            results = self._evaluators[key].run(None, arguments)
        except IndexError:
            # An index that is out of range is a fault of the inputs.
            raise
        except Exception as error:
            raise NoReference(
                f"ONNX's evaluator cannot run the node {node.name} ({node.op}): "
                f"{summary(error)[:200]}. Check the inputs, or pass its source with --against"
            ) from None
        return [each if isinstance(each, list | dict) else np.asarray(each) for each in results]

    def emit(
        self, part: Part, case: Case, reference: Reference, seen: Arrays, folder: str
    ) -> Piece:
        feeds = [
            _typed(n, a, [dict(case.symbols.get(n, ())).get(i, k) for i, k in enumerate(a.shape)])
            for n, a in case.runs[0].items()
        ]
        nodes, results = [self._protos[node.name] for node in part.nodes], list(part.outputs)
        if DUMMY_INPUT in part.feeds:
            nodes.append(helper.make_node("Neg", [DUMMY_INPUT], [DUMMY_OUTPUT]))
            results.append(DUMMY_OUTPUT)
        outputs = [_typed(name, seen[name], [None] * seen[name].ndim) for name in results]
        model = self._build(nodes, feeds, outputs)
        model.graph.initializer.extend(
            numpy_helper.from_array(a, n) for n, a in part.constants.items()
        )
        onnx.save(model, file := Path(folder, f"{uuid.uuid4().hex}.onnx"))
        return Piece(Case(case.params, {}, case.runs, case.symbols), reference, str(file))

    def _evaluator(self, node: Node, arguments: dict[str, Any], wide: bool) -> Any:
        untyped, proto = helper.make_empty_tensor_value_info, self._protos[node.name]
        inputs = [
            _typed(name, value, value.shape) if isinstance(value, np.ndarray) else untyped(name)
            for name, value in arguments.items()
        ]
        model = self._build([proto], inputs, [*map(untyped, node.outputs)])
        if wide:
            _widen(model.graph.node[0])
        if not proto.domain and self._opsets.get("", 0) < EVALUATED_OPSET:
            # Without an upgrade the result may be wrong, which the second opinion then shows.
            with suppress(Exception):
                model = version_converter.convert_version(model, EVALUATED_OPSET)
        return ReferenceEvaluator(model, new_ops=KERNELS)

    def _build(self, nodes: list[Any], inputs: list[Any], outputs: list[Any]) -> Any:
        return helper.make_model(
            helper.make_graph(nodes, "piece", inputs, outputs),
            ir_version=self._ir_version,
            opset_imports=[helper.make_opsetid(*each) for each in self._opsets.items()],
            functions=self._functions,
        )


def read(file: str) -> Any:
    model = onnx.load(file, format="protobuf")
    if not model.graph.output:
        raise UsageError(f"{file} is not an ONNX model: it has no graph")
    return model


def inputs_of(model: Any) -> dict[str, Declared]:
    """An old exporter lists the weights among the inputs."""
    weights = {each.name for each in model.graph.initializer}
    return {
        each.name: declared_by_value(each) for each in model.graph.input if each.name not in weights
    }


def declared_by_value(value: Any) -> Declared:
    tensor = value.type.tensor_type
    shape = [
        dim.dim_value if dim.dim_value > 0 else dim.dim_param or f"{value.name}_{axis}"
        for axis, dim in enumerate(tensor.shape.dim)
    ]
    return Declared(helper.tensor_dtype_to_np_dtype(tensor.elem_type).name, shape)


def _typed(name: str, array: np.ndarray, shape: Any) -> Any:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)


def node_of(proto: Any, name: str) -> Node:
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
