"""A float TFLite model as the source of its quantised form, run by LiteRT's reference kernels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from oracle.core.model import Arrays, Declared, InputPlan, Interface, Node, Piece
from oracle.errors import OracleError
from oracle.frameworks.graph import Graph, Part, Watcher
from oracle.frameworks.source_model import SourceModel


class TfliteModel(SourceModel):
    def __init__(self, flatbuffer: bytes, interface: Interface) -> None:
        self._graph, self._interface = TfliteGraph(flatbuffer), interface

    def declared(self, input_plan: InputPlan) -> dict[str, Declared]:
        return self._interface.inputs

    def run(self, inputs: Arrays, earlier: Sequence[Arrays] = ()) -> Arrays:
        outputs = self._graph.run(self._graph.whole, inputs)
        return {f"[{name!r}]": x for name, x in zip(self._interface.outputs, outputs, strict=True)}

    def graph(self, inputs: Arrays) -> Graph:
        return self._graph


class TfliteGraph(Graph):
    """It runs only as a whole, and then shows what each operator gave."""

    source = "LiteRT's reference kernels"
    spatial = slice(1, -1)

    def __init__(self, flatbuffer: bytes) -> None:
        self._flatbuffer, self.weights = flatbuffer, {}
        interpreter = self._interpreter()
        if interpreter.get_signature_list():
            runner = interpreter.get_signature_runner()
            inputs, outputs = runner.get_input_details(), runner.get_output_details()
        else:
            inputs = {each["name"]: each for each in interpreter.get_input_details()}
            outputs = {each["name"]: each for each in interpreter.get_output_details()}
        self._indices = {name: each["index"] for name, each in inputs.items()}
        self.inputs, self.outputs = [*inputs], [str(outputs[x]["index"]) for x in sorted(outputs)]
        names = {index: name for name, index in self._indices.items()}
        self.nodes = [
            Node(
                f"#{place}",
                "operator",
                [names.get(index, str(index)) for index in each.inputs if index >= 0],
                [*map(str, each.outputs)],
            )
            for place, each in enumerate(
                schema.ModelT.InitFromPackedBuf(flatbuffer).subgraphs[0].operators or ()
            )
        ]

    def run(  # type: ignore[override]
        self, part: Part, inputs: Arrays, *, watch: Watcher | None = None
    ) -> list[np.ndarray]:
        interpreter = self._interpreter()
        for name, array in inputs.items():
            interpreter.resize_tensor_input(self._indices[name], array.shape)
        interpreter.allocate_tensors()
        for name, array in inputs.items():
            interpreter.set_tensor(self._indices[name], array)
        interpreter.invoke()

        def read(name: str) -> np.ndarray:
            return inputs[name] if name in inputs else interpreter.get_tensor(int(name))

        for node in self.nodes:
            if watch:
                watch(node, {name: read(name) for name in node.inputs}, [*map(read, node.outputs)])
        return [*map(read, part.outputs)]

    def compute(self, node: Node, arguments: dict[str, Any], wide: bool) -> list[Any]:
        raise OracleError("an operator of a TFLite model cannot be run alone")

    def emit(self, *arguments: Any) -> Piece:  # type: ignore[override]
        raise OracleError("a TFLite model cannot be cut into pieces")

    def _interpreter(self) -> Any:
        return Interpreter(
            model_content=self._flatbuffer,
            experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
            experimental_preserve_all_tensors=True,
        )
