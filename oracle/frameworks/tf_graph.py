"""A frozen TensorFlow graph. A piece of it is a `.pb` file, which holds a `GraphDef`."""

import graphlib
import re
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

# TensorFlow has no public way to open the body of a loop or a branch.
from tensorflow.python.framework.function_def_to_graph import function_def_to_graph

from oracle.core.case import Case
from oracle.core.model import Arrays, Node, Piece, tf_module_of
from oracle.core.verdict import Reference
from oracle.errors import UsageError
from oracle.frameworks.graph import DUMMY_INPUT, TURNS, Graph, Part, mark_sizes
from oracle.frameworks.source_model import BFLOAT16

# Ops through which a graph computes a shape.
SIZE_ARITHMETIC = {"StridedSlice", "Pack", "Unpack", "ConcatV2", "GatherV2", "Prod", "Cast"}
SIZE_ARITHMETIC |= {"AddV2", "Sub", "Mul", "FloorDiv", "FloorMod", "Maximum"}
FLOATS = (tf.float16, tf.float32)
LOOPS, BRANCHES = ("While", "StatelessWhile"), ("If", "StatelessIf")


class TfGraph(Graph):
    source = "TensorFlow"
    spatial = slice(1, -1)

    def __init__(self, graph: Any, inputs: Mapping[str, Any], outputs: Sequence[Any]) -> None:
        """`inputs` and `outputs` are tensors of `graph`, a `tf.Graph`."""
        whole = graph.as_graph_def()
        self._empty = tf.compat.v1.GraphDef(versions=whole.versions, library=whole.library)
        # A tensor's name in the graph -> the name of its value.
        self._names = {tensor.name: name for name, tensor in inputs.items()}
        self._taken = set(inputs)
        self._ops: dict[str, tuple[Any, list[Any]]] = {}
        self._functions: dict[object, Any] = {}
        self.inputs, self.nodes, self.weights = [*inputs], [], {}
        ops = _needed(outputs)
        used = {each.name for op in ops for each in op.inputs} | {each.name for each in outputs}
        for op in ops:
            if any(each.dtype == tf.bfloat16 for each in op.outputs):
                raise UsageError(BFLOAT16)
            if op.type == "Identity":
                self._names[op.outputs[0].name] = self._names[op.inputs[0].name]
            elif op.type == "Const":
                self.weights[self._name(op.outputs[0])] = tf.make_ndarray(op.get_attr("value"))
            elif op.type != "Placeholder":
                self._add(op, [each for each in op.outputs if each.name in used])
        self.outputs = [self._names[each.name] for each in outputs]
        mark_sizes(self.nodes, self.weights, ("Shape", "Size", "Rank"), SIZE_ARITHMETIC)

    def compute(self, node: Node, arguments: dict[str, Any], wide: bool) -> list[Any]:
        op, results = self._ops[node.name]
        dtypes = [tf.float64 if wide and x.dtype in FLOATS else x.dtype for x in op.inputs]
        values = [arguments[self._names[each.name]] for each in op.inputs]
        tensors = [
            tf.constant(x.astype(dtype.as_numpy_dtype, copy=False))
            if isinstance(x, np.ndarray)
            else x
            for x, dtype in zip(values, dtypes, strict=True)
        ]
        if (key := (node.name, wide)) not in self._functions:
            self._functions[key] = self._function(op, results, dtypes, wide)
        return [
            np.array(each) if each.dtype.is_numpy_compatible else each
            for each in self._functions[key](*tensors)
        ]

    def body(self, node: Node, arguments: dict[str, Any]) -> tuple[Graph, list[Arrays]]:
        op, _ = self._ops[node.name]
        values, is_loop = (
            [arguments[self._names[each.name]] for each in op.inputs],
            op.type in LOOPS,
        )
        which = "body" if is_loop else "then_branch" if values.pop(0) else "else_branch"
        functions = {each.signature.name: each for each in self._empty.library.function}
        with op.graph.as_default():
            inner = function_def_to_graph(functions[op.get_attr(which).name])
        inputs = {f"argument_{place}": each for place, each in enumerate(inner.inputs)}
        body, runs = TfGraph(inner, inputs, inner.outputs), [dict(zip(inputs, values, strict=True))]
        # A turn may be past the loop's end.
        with suppress(Exception):
            while is_loop and len(runs) < TURNS:
                results = body.run(body.whole, runs[-1])
                runs.append(dict(zip(inputs, results, strict=True)))
        return body, runs

    def emit(
        self, part: Part, case: Case, reference: Reference, seen: Arrays, folder: str
    ) -> Piece:
        graph = tf.compat.v1.GraphDef()
        graph.CopyFrom(self._empty)
        dtypes, tensors = {}, {name: name for name in (*part.feeds, *part.constants)}

        def add(name: str, op: str, attribute: str, dtype: Any, *inputs: str) -> Any:
            added = graph.node.add(name=name, op=op, input=inputs)
            added.attr[attribute].type, dtypes[name] = dtype.as_datatype_enum, dtype
            return added

        for name, array in case.runs[0].items():
            moving = dict(case.symbols.get(name, ()))
            shape = tf.TensorShape([None if i in moving else n for i, n in enumerate(array.shape)])
            feed = add(name, "Placeholder", "dtype", tf.as_dtype(array.dtype))
            feed.attr["shape"].shape.CopyFrom(shape.as_proto())
        for name, array in part.constants.items():
            constant = add(name, "Const", "dtype", tf.as_dtype(array.dtype))
            constant.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(array))
        for node in part.nodes:
            op, results = self._ops[node.name]
            reads = [tensors[self._names[each.name]] for each in op.inputs]
            # With its scope, the name cannot be that of a feed, and it still tells the layer.
            graph.node.append(_bare(op, name := f"model/{op.name}", reads))
            for value, result in zip(node.outputs, results, strict=True):
                tensors[value], dtypes[value] = f"{name}:{result.value_index}", result.dtype
        for place, name in enumerate(part.outputs):
            add(f"outputs/{place}", "Identity", "T", dtypes[name], tensors[name])
        if DUMMY_INPUT in part.feeds:
            add("outputs/dummy", "Neg", "T", tf.float32, DUMMY_INPUT)
        file = Path(folder, f"{uuid.uuid4().hex}.pb")
        file.write_bytes(graph.SerializeToString())
        return Piece(Case(case.params, {}, case.runs, case.symbols), reference, str(file))

    def _name(self, tensor: Any) -> str:
        """Values become the names of inputs, which converters want plain."""
        name = re.sub(r"\W", "_", tensor.name.removesuffix(":0").removeprefix("model/"))
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        self._names[tensor.name] = name
        return name

    def _add(self, op: Any, results: list[Any]) -> None:
        name = op.name.removeprefix("model/")
        reads = list(dict.fromkeys(self._names[each.name] for each in op.inputs))
        attributes = {
            each.name: _plain(op.get_attr(each.name))
            for each in op.op_def.attr
            if each.type in ("int", "float", "bool", "string", "list(int)", "func")
        }
        outputs = [*map(self._name, results)]
        module, has_body = tf_module_of(name), op.type in (*LOOPS, *BRANCHES)
        self.nodes.append(
            Node(name, op.type, reads, outputs, attributes, module, has_body=has_body)
        )
        self._ops[name] = op, results

    def _function(self, op: Any, results: list[Any], dtypes: list[Any], wide: bool) -> Any:
        """One op as a function. Layers that are alike share it, since tracing is slow."""
        feeds = [f"feed{place}" for place in range(len(dtypes))]
        bare, graph = _bare(op, "op", feeds), tf.compat.v1.GraphDef(versions=self._empty.versions)
        calls = any(each.type in ("func", "list(func)") for each in op.op_def.attr)
        if wide and (calls or any(x.dtype == tf.variant for x in (*op.inputs, *op.outputs))):
            raise NotImplementedError("a loop's body and its lists stay in their own dtype")
        for value in bare.attr.values() if wide else ():
            if value.type in [each.as_datatype_enum for each in FLOATS]:
                value.type = tf.float64.as_datatype_enum
        wanted = [f"op:{each.value_index}" for each in results]
        # Some ops need the shape of an argument such as a list of paddings.
        shapes = [
            x.shape if x.dtype.is_integer and x.shape.rank in (1, 2) else None for x in op.inputs
        ]
        key = (bare.SerializeToString(deterministic=True), *wanted, *map(str, shapes))
        if key not in self._functions:
            if calls:
                graph.CopyFrom(self._empty)
            for name, dtype in zip(feeds, dtypes, strict=True):
                graph.node.add(name=name, op="Placeholder").attr[
                    "dtype"
                ].type = dtype.as_datatype_enum
            graph.node.append(bare)
            self._functions[key] = tf.compat.v1.wrap_function(
                lambda *given: tf.graph_util.import_graph_def(
                    graph, dict(zip(feeds, given, strict=True)), wanted
                ),
                [*map(tf.TensorSpec, shapes, dtypes)],
            )
        return self._functions[key]


def _needed(outputs: Sequence[Any]) -> list[Any]:
    """The ops that the outputs depend on, each after those that it reads."""
    reads: dict[Any, list[Any]] = {}
    waiting = [each.op for each in outputs]
    while waiting:
        if (op := waiting.pop()) not in reads:
            reads[op] = [each.op for each in op.inputs]
            waiting += reads[op]
    return list(graphlib.TopologicalSorter(reads).static_order())


def _bare(op: Any, name: str, inputs: Sequence[str]) -> Any:
    """The op without what ties it to its place in the model."""
    bare = tf.compat.v1.NodeDef(name=name, op=op.type, input=inputs)
    for key, value in op.node_def.attr.items():
        if key not in ("_class", "_output_shapes"):
            bare.attr[key].CopyFrom(value)
    return bare


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.7g}"
    # A function is known by its name.
    return (
        value.decode(errors="replace")
        if isinstance(value, bytes)
        else getattr(value, "name", value)
    )
