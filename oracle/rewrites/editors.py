"""What differs between the kinds of graph when a model's file is rewritten."""

import abc
import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from oracle.core.change import Site
from oracle.core.model import tf_module_of
from oracle.core.rewrite import Rewrite
from oracle.frameworks import torch_export
from oracle.frameworks.graph import source_line
from oracle.frameworks.torch_libraries import load_program
from oracle.rewrites.applied import Log
from oracle.stages.onnx_files import with_shapes

Changes = Sequence[tuple[Rewrite, Sequence[str]]]
# Called with the place of a change, and each node that it replaces.
Note = Callable[[int, Site], None]
# A node's op, its signature, and a function that says why a rewrite does not apply to it.
Place = tuple[str, str, Callable[[Rewrite], str]]


class Editor(abc.ABC):
    # The start of its ops' names.
    graph: str

    @abc.abstractmethod
    def read(self, file: str) -> Any: ...

    @abc.abstractmethod
    def write(self, model: Any, file: str, inputs: list[str]) -> None: ...

    @abc.abstractmethod
    def nodes(self, model: Any) -> Iterator[Place]:
        """Those that a rewrite could be for."""

    @abc.abstractmethod
    def apply(self, model: Any, changes: Changes, note: Note, log: Log | None = None) -> Any:
        """Without changes, the model in the form that rewrites expect."""


class TorchEditor(Editor):
    graph = "aten"

    def read(self, file: str) -> Any:
        return load_program(file)

    def write(self, model: Any, file: str, inputs: list[str]) -> None:
        torch_export.save(model, file, inputs)

    def nodes(self, model: Any) -> Iterator[Place]:
        from oracle.rewrites.torch_program import call_of, graphs_of

        for part in graphs_of(model.module(check_guards=False)):
            for node in part.graph.nodes:
                if hasattr(node.target, "overloadpacket") or str(node.target) in (
                    "cond",
                    "map_impl",
                ):

                    def why_not(rewrite: Rewrite, node: Any = node) -> str:
                        return rewrite.why_not(lambda: self._on_node(rewrite)(node))

                    yield str(node.target), call_of(node), why_not

    def apply(self, model: Any, changes: Changes, note: Note, log: Log | None = None) -> Any:
        from oracle.rewrites.torch_program import functional, rewrite_program

        def on_node(place: int, node: Any) -> None:
            stack = [path for path, _ in (node.meta.get("nn_module_stack") or {}).values()]
            line = source_line(node.meta.get("stack_trace") or "")
            note(place, Site(node.name, stack[-1] if stack else "", line))

        pairs = [(self._on_node(rewrite), calls) for rewrite, calls in changes]
        return rewrite_program(model, pairs, on_node, log) if changes else functional(model)

    @staticmethod
    def _on_node(rewrite: Rewrite) -> Callable[[Any], Any]:
        from oracle.rewrites.torch_program import on_arguments

        if rewrite.on_node:
            return rewrite.function
        return on_arguments(rewrite.function, rewrite.reads)


class TfEditor(Editor):
    graph = "tf"

    def read(self, file: str) -> Any:
        import tensorflow as tf

        return tf.compat.v1.GraphDef.FromString(Path(file).read_bytes())

    def write(self, model: Any, file: str, inputs: list[str]) -> None:
        Path(file).write_bytes(model.SerializeToString())

    def nodes(self, model: Any) -> Iterator[Place]:
        from oracle.rewrites.tf_graph import can_be_rewritten, operations_of, replacement_nodes

        for op in operations_of(model):
            if can_be_rewritten(op):

                def why_not(rewrite: Rewrite, op: Any = op) -> str:
                    given = op, rewrite.function, rewrite.reads, "trial"
                    return rewrite.why_not(lambda: replacement_nodes(*given))

                yield f"tf.{op.type}", f"tf.{op.type}", why_not

    def apply(self, model: Any, changes: Changes, note: Note, log: Log | None = None) -> Any:
        from oracle.rewrites.tf_graph import rewrite_graph

        def on_op(place: int, op: Any) -> None:
            name = op.name.removeprefix("model/")
            note(place, Site(name, tf_module_of(name), ""))

        return rewrite_graph(
            model, [(each.function, calls, each.reads) for each, calls in changes], on_op, log
        )


class OnnxEditor(Editor):
    graph = "onnx"

    def read(self, file: str) -> Any:
        import onnx

        return onnx.load(file, format="protobuf")

    def write(self, model: Any, file: str, inputs: list[str]) -> None:
        from oracle.rewrites.onnx_model import save_model

        save_model(model, file)

    def nodes(self, model: Any) -> Iterator[Place]:
        from oracle.rewrites.onnx_model import graphs_in, replacement_nodes

        def why_not(graphs: Any, node: Any, rewrite: Rewrite) -> str:
            given = model, graphs, node, rewrite.function, rewrite.reads
            return rewrite.why_not(lambda: replacement_nodes(*given))

        model = with_shapes(model)
        for graphs in graphs_in(model.graph):
            for node in graphs[0].node:
                if node.op_type not in ("Constant", "Identity"):
                    op = f"onnx.{node.op_type}"
                    yield op, op, functools.partial(why_not, graphs, node)

    def apply(self, model: Any, changes: Changes, note: Note, log: Log | None = None) -> Any:
        from oracle.frameworks.onnx_graph import node_of
        from oracle.rewrites.onnx_model import rewrite_model

        def on_node(place: int, proto: Any) -> None:
            node = node_of(proto)
            note(place, Site(node.name, node.module, node.line))

        return rewrite_model(
            model, [(each.function, calls, each.reads) for each, calls in changes], on_node, log
        )


EDITORS = {"torch": TorchEditor(), "tf": TfEditor(), "onnx": OnnxEditor()}
