"""torch's two kinds of file as source models: an exported program, and TorchScript."""

import functools
from collections.abc import Iterator
from typing import Any

import torch
from torch.fx.experimental.proxy_tensor import make_fx

from oracle.core.model import Arrays, InputPlan
from oracle.errors import UsageError
from oracle.frameworks.graph import Graph
from oracle.frameworks.source_model import SourceModel
from oracle.frameworks.torch_export import NAMES, SCOPE, declared_by_program
from oracle.frameworks.torch_graph import TorchGraph, Value, tensor_names
from oracle.frameworks.torch_values import outputs_of, state_restored, tensors_in, to_array
from oracle.generate.model_inputs import Declared, declared_by, reordered
from oracle.stages.torch_private import flatten


class ExportedModel(SourceModel):
    def __init__(self, file: str) -> None:
        extra = {NAMES: "", SCOPE: ""}
        self._program = program = torch.export.load(file, extra_files=extra)
        self._declared = declared_by_program(program, extra[NAMES].split())
        stored, names = {**program.state_dict, **program.constants}, iter(self._declared)
        given = [
            stored[each.target]
            if each.target
            else each.arg.value
            if hasattr(each.arg, "value")
            else Value(next(names))
            for each in program.graph_signature.input_specs
        ]
        self._graph = graph = TorchGraph(
            program.graph_module, given, [*self._declared], extra[SCOPE]
        )
        # A functional program also returns the new values of its buffers.
        kinds = [each.kind.name for each in program.graph_signature.output_specs]
        own = [r for r, kind in zip(graph.results, kinds, strict=True) if kind == "USER_OUTPUT"]
        graph.outputs, self.notes = tensor_names(own), [*self._limits()]

    def declared(self, input_plan: InputPlan) -> dict[str, Declared]:
        return self._declared

    def example(self) -> Arrays | None:
        tensors = [each for each in flatten(self._program.example_inputs) if torch.is_tensor(each)]
        return dict(zip(self._declared, map(to_array, tensors), strict=True)) if tensors else None

    def run(self, inputs: Arrays) -> Arrays:
        def call(*tensors: Any) -> Any:
            stream, specs = iter(tensors), self._program.graph_signature.input_specs
            flat = [
                each.arg.value if hasattr(each.arg, "value") else next(stream)
                for each in specs
                if not each.target
            ]
            args, keywords = self._program.call_spec.in_spec.unflatten(flat)
            return self._module(*args, **keywords)

        return outputs_of(self._module, call, inputs)

    def graph(self, inputs: Arrays) -> Graph:
        return self._graph

    @functools.cached_property
    def _module(self) -> Any:
        return self._program.module()

    def _limits(self) -> Iterator[str]:
        ranges = {str(symbol): each for symbol, each in self._program.range_constraints.items()}
        limits = []
        for name, declared in self._declared.items():
            for axis, symbol in enumerate(declared.shape):
                if known := ranges.pop(str(symbol), None):
                    # Every export starts a size at 2, and 1 is tried all the same.
                    ends = [f"from {known.lower}"] * bool(known.lower > 2)
                    ends += [f"up to {known.upper}"] * str(known.upper).isdigit()
                    limits += [f"{' '.join(ends)} on axis {axis} of {name}"] * bool(ends)
        if limits:
            yield f"the export holds only {', and '.join(limits)}"


class ScriptModel(SourceModel):
    """Its graph is the ops that one run calls, so it has no branches and no dynamic sizes."""

    def __init__(self, file: str) -> None:
        self._module = torch.jit.load(file, map_location="cpu")

    def declared(self, input_plan: InputPlan) -> dict[str, Declared]:
        arguments = self._module.forward.schema.arguments[1:]
        names = [each.name for each in arguments]
        if not input_plan.inputs:
            raise UsageError(
                "a TorchScript file does not state the shapes of its inputs: "
                f"pass --inputs, with arrays named {', '.join(names)}"
            )
        while names and names[-1] not in input_plan.inputs[0]:
            if not arguments[len(names) - 1].has_default_value():
                break
            names.pop()
        return declared_by(reordered(input_plan.inputs[0], names), input_plan.dynamic)

    def run(self, inputs: Arrays) -> Arrays:
        return outputs_of(self._module, self._call, inputs)

    def graph(self, inputs: Arrays) -> Graph:
        def flat(*tensors: Any) -> list[Any]:
            return [*tensors_in(self._call(*tensors)).values()]

        with torch.no_grad(), state_restored(self._module):
            recorded = make_fx(flat, pre_dispatch=True)(*map(torch.tensor, inputs.values()))
        graph = TorchGraph(recorded, [*map(Value, inputs)], [*inputs])
        graph.is_recorded = True
        return graph

    def _call(self, *tensors: Any) -> Any:
        # After a few calls the optimiser would fuse ops, and so change their rounding.
        with torch.jit.optimized_execution(False):
            return self._module(*tensors)
