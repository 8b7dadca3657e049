"""An ONNX model. Its reference is the `onnx` package's own evaluator, and never a backend."""

import tempfile
import uuid
import zlib
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir
from onnx import TensorProto, helper, numpy_helper, version_converter
from onnx.reference import ReferenceEvaluator
from onnx_ir.analysis import analyze_implicit_usage

from oracle.core.case import Case
from oracle.core.model import Arrays, Declared, InputPlan, Node, Piece
from oracle.core.verdict import Reference
from oracle.errors import UsageError
from oracle.frameworks.graph import (
    DUMMY_INPUT,
    DUMMY_OUTPUT,
    TURNS,
    Graph,
    Part,
    mark_sizes,
    source_line,
)
from oracle.frameworks.source_model import BFLOAT16, NoReference, SourceModel, flat_paths
from oracle.generate.model_inputs import reordered
from oracle.judge.exceptions import summary
from oracle.onnx_reference.kernels import KERNELS
from oracle.quantised.onnx_graph import precision_of
from oracle.stages.onnx_files import save_onnx

FLOATS = (TensorProto.FLOAT, TensorProto.FLOAT16)
# Ops through which exporters compute a shape.
SIZE_ARITHMETIC = {"Gather", "Slice", "Concat", "Squeeze", "Unsqueeze", "Reshape", "Cast"}
SIZE_ARITHMETIC |= {"Add", "Sub", "Mul", "Div"}
# The evaluator has only the later definitions of many ops, so a node is upgraded to this opset.
EVALUATED_OPSET = 21
# Bytes of weights that one protocol buffer holds with room to spare.
MOST_INSIDE = 2**31 - 2**27


class OnnxModel(SourceModel):
    def __init__(self, file: str) -> None:
        model = read(file)
        weights = [
            each.const_value for graph in model.graphs() for each in graph.initializers.values()
        ]
        weights += [x.value for node in model.graph.all_nodes() for x in node.attributes.values()]
        self._external = file if any(isinstance(x, ir.ExternalTensor) for x in weights) else ""
        ir.external_data.load_to_model(model)
        types = [each.const_value.dtype for each in model.graph.initializers.values()]
        if ir.DataType.BFLOAT16 in (*types, *(x.attributes.get_int("to") for x in model.graph)):
            raise UsageError(BFLOAT16)
        self._declared = inputs_of(model)
        self._shapeless = [
            x.name for x in model.graph.inputs if x.name in self._declared and x.shape is None
        ]
        self.precision = precision_of(model)
        self._graph = OnnxGraph(model)
        self.output_names = self._graph.outputs

    def for_routes(self, case: Case, folder: str) -> str:
        """External data may have any name, and be in many files."""
        if not self._external:
            return ""
        return save_onnx(read(self._external), f"{tempfile.mkdtemp(dir=folder)}/model.onnx")

    def declared(self, input_plan: InputPlan) -> dict[str, Declared]:
        declared = dict(self._declared)
        for name in self._shapeless:
            if not input_plan.inputs:
                raise UsageError(
                    f"the input {name!r} has no declared shape: pass one with --inputs"
                )
            rank = reordered(input_plan.inputs[0], [*declared])[name].ndim
            declared[name] = declared[name]._replace(shape=[f"{name}_{i}" for i in range(rank)])
        return declared

    def run(self, inputs: Arrays, earlier: Sequence[Arrays] = ()) -> Arrays:
        outputs = self._graph.run(self._graph.whole, inputs)
        for name, array in zip(self._graph.outputs, outputs, strict=True):
            if not isinstance(array, np.ndarray) or array.dtype.kind not in "fiub":
                raise NoReference(f"the output {name!r} is not a tensor of numbers: remove it")
        return dict(zip(flat_paths(len(outputs)), outputs, strict=True))

    def graph(self, inputs: Arrays) -> Graph:
        return self._graph


class OnnxGraph(Graph):
    source = "ONNX's reference evaluator"

    def __init__(self, model: Any) -> None:
        """`model` is an `onnx_ir.Model`. Only copies of its parts are kept, so it can be freed."""
        graph = model.graph
        self.inputs = [each.name for each in graph.inputs if not each.is_initializer()]
        self.outputs = [each.name for each in graph.outputs]
        self.weights = {name: x.const_value.numpy() for name, x in graph.initializers.items()}
        self.nodes = []
        self._protos: dict[str, Any] = {}
        self._functions = [*map(ir.to_proto, model.functions.values())]
        self._opsets = dict(model.opset_imports)
        self._ir_version = max(model.ir_version, 4)
        self._evaluators: dict[object, Any] = {}
        # A branch or a loop's body also reads values from around it.
        around = analyze_implicit_usage(graph)
        for place, each in enumerate(graph):
            node = node_of(proto := ir.to_proto(each))
            bodies = [x.value for x in each.attributes.values() if x.type == ir.AttributeType.GRAPH]
            read = sorted(value.name for body in bodies for value in around[body])
            node.inputs = list(dict.fromkeys([*node.inputs, *read]))
            node.name += f"#{place}" if node.name in self._protos else ""
            self.nodes.append(node)
            self._protos[node.name] = proto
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

    def body(self, node: Node, arguments: dict[str, Any]) -> tuple[Graph, list[Arrays]]:
        proto = self._protos[node.name]
        given: list[Any] = [arguments.get(name) for name in proto.input]
        which = "body" if node.op != "If" else "then_branch" if given[0] else "else_branch"
        inner = helper.get_node_attr_value(proto, which)
        own = [each.name for each in inner.input]
        around = {name: each for name, each in arguments.items() if name not in own}
        inputs = [*inner.input, *map(helper.make_empty_tensor_value_info, around)]
        model = self._build([*inner.node], inputs, [*inner.output])
        model.graph.initializer.extend(inner.initializer)
        body = OnnxGraph(ir.from_proto(model))
        body.weights |= {name: around.pop(name) for name in around.keys() & self.weights.keys()}
        if node.op == "If":
            return body, [around]
        scanned = node.attributes.get("num_scan_inputs", 0)
        state = given[2:] if node.op == "Loop" else given[: len(given) - scanned]
        axes = node.attributes.get("scan_input_axes", [0] * scanned)
        runs: list[Arrays] = []
        # A turn may be past the loop's end.
        with suppress(Exception):
            for turn in range(TURNS):
                counters = [np.array(turn), np.array(True)] if node.op == "Loop" else []
                steps = zip(given[len(given) - scanned :], axes, strict=True)
                values = [*counters, *state, *(np.asarray(x.take(turn, i)) for x, i in steps)]
                run = around | dict(zip(own, values, strict=True))
                state = body.run(body.whole, run)[1 if counters else 0 :][: len(state)]
                runs.append(run)
        return body, runs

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
        # A repro script gets a copy of the file, so its weights stay inside if they can.
        file = save_onnx(ir.from_proto(model), f"{folder}/{uuid.uuid4().hex}.onnx", MOST_INSIDE)
        return Piece(Case(case.params, {}, case.runs, case.symbols), reference, file)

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
    """As an `onnx_ir.Model`. External data is read only when it is used."""
    model = ir.load(file, "protobuf")
    if not model.graph.outputs:
        raise UsageError(f"{file} is not an ONNX model: it has no graph")
    return model


def inputs_of(model: Any) -> dict[str, Declared]:
    """An old exporter lists the weights among the inputs."""
    return {x.name: declared_by_value(x) for x in model.graph.inputs if not x.is_initializer()}


def declared_by_value(value: Any) -> Declared:
    shape = [
        dim
        if isinstance(dim, int) and dim > 0
        else getattr(dim, "value", "") or f"{value.name}_{axis}"
        for axis, dim in enumerate(value.shape or ())
    ]
    return Declared(value.dtype.numpy().name, shape)


def _typed(name: str, array: np.ndarray, shape: Any) -> Any:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)


def node_of(proto: Any) -> Node:
    """Without the values that its body, if it has one, reads from around it."""

    def plain(value: Any) -> Any:
        if isinstance(value, list):
            return [*map(plain, value)]
        if isinstance(value, TensorProto):
            return np.array2string(numpy_helper.to_array(value), threshold=8)
        if isinstance(value, bytes):
            return value.decode(errors="replace")
        if isinstance(value, onnx.GraphProto):
            return f"a graph, {zlib.crc32(value.SerializeToString()):08x}"
        if isinstance(value, float):
            return f"{value:.7g}"
        return value if isinstance(value, int) else "..."

    name = proto.name or proto.op_type
    # torch's exporter records where each node came from.
    about = {each.key: each.value for each in proto.metadata_props}
    scopes = [each.partition(":")[0] for each in about.get("namespace", "").split("/")]
    return Node(
        name,
        proto.op_type,
        list(dict.fromkeys(filter(None, proto.input))),
        [each for each in proto.output if each],
        {each.name: plain(helper.get_attribute_value(each)) for each in proto.attribute},
        scopes[-2] if len(scopes) > 1 else name.rpartition("/")[0],
        source_line(about.get("pkg.torch.onnx.stack_trace", "")),
        has_body=proto.op_type in ("If", "Loop", "Scan"),
    )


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
