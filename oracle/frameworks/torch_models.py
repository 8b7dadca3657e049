"""torch's two kinds of file as source models: an exported program, and TorchScript."""

import functools
import re
import traceback
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch

from oracle.core.model import Arrays, Declared, InputPlan
from oracle.errors import UsageError
from oracle.frameworks.graph import Graph
from oracle.frameworks.interface import with_dynamic_axes
from oracle.frameworks.source_model import SourceModel, Writes
from oracle.frameworks.torch_branches import export_guards
from oracle.frameworks.torch_export import NAMES, SCOPE
from oracle.frameworks.torch_graph import TorchGraph, Value, tensor_names
from oracle.frameworks.torch_libraries import load_program, load_script
from oracle.frameworks.torch_state import outputs_of, state_restored, writes_of
from oracle.frameworks.torch_values import tensors_in, to_array
from oracle.generate.model_inputs import declared_by, reordered
from oracle.stages.torch_private import flatten, record_ops


class ExportedModel(SourceModel):
    is_an_export = True

    def __init__(self, program: Any, names: Sequence[str] = (), scope: str = "") -> None:
        """Without `names`, the inputs keep those that the graph has."""
        self._program, self._scope = program, scope
        own = [
            each.arg.name
            for each in program.graph_signature.input_specs
            if not each.target and not hasattr(each.arg, "value")
        ]
        # The graph's name for each input -> the user's.
        self._names = dict(zip(own, names or own, strict=True))
        examples = {each.name: each.meta.get("val") for each in program.graph.nodes}
        self._declared = {
            name: Declared(
                str(examples[key].dtype).removeprefix("torch."),
                # A size that the export has fixed may still be a symbol, with a number for a name.
                [int(str(x)) if str(x).isdigit() else str(x) for x in examples[key].shape],
            )
            for key, name in self._names.items()
        }
        self.guards = export_guards(program, self._names)

    @classmethod
    def load(cls, file: str) -> "ExportedModel":
        extra = {NAMES: "", SCOPE: ""}
        program = load_program(file, extra)
        return cls(program, extra[NAMES].split(), extra[SCOPE])

    def declared(self, input_plan: InputPlan) -> dict[str, Declared]:
        return self._declared

    def ranges(self) -> dict[str, tuple[int, int]]:
        # An end that a guard holds was the exporter's finding, and not the author's choice.
        found = {n for guard in self.guards for n in re.findall(r"\d+", guard.text)}
        return {
            # Every export starts a size at 2, and holds at 1 all the same.
            str(symbol): (int(each.lower) if each.lower > 2 else 1, int(each.upper))
            for symbol, each in self._program.range_constraints.items()
            if str(each.upper).isdigit()
            and found.isdisjoint(map(str, (each.upper, each.upper + 1)))
        }

    def example(self) -> Arrays | None:
        tensors = [each for each in flatten(self._program.example_inputs) if torch.is_tensor(each)]
        return dict(zip(self._declared, map(to_array, tensors), strict=True)) if tensors else None

    def run(self, inputs: Arrays, earlier: Sequence[Arrays] = ()) -> Arrays:
        return outputs_of(self._module, self._call, inputs, earlier)

    def writes(self, calls: Sequence[Arrays]) -> Writes:
        return writes_of(self._module, self._call, calls)

    def graph(self, inputs: Arrays) -> Graph:
        return self._graph

    def _call(self, *tensors: Any) -> Any:
        stream, specs = iter(tensors), self._program.graph_signature.input_specs
        flat = [
            each.arg.value if hasattr(each.arg, "value") else next(stream)
            for each in specs
            if not each.target
        ]
        args, keywords = self._program.call_spec.in_spec.unflatten(flat)
        return self._module(*args, **keywords)

    @functools.cached_property
    def _graph(self) -> TorchGraph:
        program = self._program
        if any("_vmap_increment_nesting" in str(node.target) for node in program.graph.nodes):
            # Inside a `vmap`, no op can be run alone. torch's decomposition has plain ones.
            program = program.run_decompositions({})
        signature = program.graph_signature
        stored = {**program.state_dict, **program.constants}
        given = [
            stored[each.target]
            if each.target
            else each.arg.value
            if hasattr(each.arg, "value")
            else Value(self._names[each.arg.name])
            for each in signature.input_specs
        ]
        graph = TorchGraph(program.graph_module, given, [*self._declared], self._scope)
        results = list(zip(graph.results, signature.output_specs, strict=True))
        graph.outputs = tensor_names([x for x, spec in results if spec.kind.name == "USER_OUTPUT"])
        # A functional program also returns the new values of its buffers.
        buffers = {target: name for name, target in signature.inputs_to_buffers.items()}
        graph.updates = {buffers[x.target]: new.name for new, x in results if x.target in buffers}
        return graph

    @functools.cached_property
    def _module(self) -> Any:
        return self._program.module()


class ScriptModel(SourceModel):
    """Its graph is the ops that one run calls, so it has no branches and no dynamic sizes."""

    def __init__(self, file: str) -> None:
        self._module = load_script(file)

    def declared(self, input_plan: InputPlan) -> dict[str, Declared]:
        arguments = self._module.forward.schema.arguments[1:]
        names = [each.name for each in arguments]
        if not input_plan.inputs:
            raise UsageError(
                "a TorchScript file does not state the shapes of its inputs: "
                f"pass --inputs, with arrays named {', '.join(names)}"
            )
        given = input_plan.inputs[0]
        while len(names) > len(given) and names[-1] not in given:
            if not arguments[len(names) - 1].has_default_value():
                break
            names.pop()
        inputs = reordered(given, names)
        return declared_by(inputs, with_dynamic_axes(input_plan).dynamic)

    def run(self, inputs: Arrays, earlier: Sequence[Arrays] = ()) -> Arrays:
        return outputs_of(self._module, self._call, inputs, earlier)

    def writes(self, calls: Sequence[Arrays]) -> Writes:
        return writes_of(self._module, self._call, calls)

    def graph(self, inputs: Arrays) -> Graph:
        def flat(*tensors: Any) -> list[Any]:
            return [*tensors_in(self._call(*tensors)).values()]

        with torch.no_grad(), state_restored(self._module):
            recorded = record_ops(flat, [*map(torch.tensor, inputs.values())])
        _add_stack_traces(recorded.graph, self._module.inlined_graph)
        graph = TorchGraph(recorded, [*map(Value, inputs)], [*inputs])
        graph.is_recorded = True
        return graph

    def _call(self, *tensors: Any) -> Any:
        # After a few calls the optimiser would fuse ops, and so change their rounding.
        with torch.jit.optimized_execution(False):
            return self._module(*tensors)


def _add_stack_traces(recorded: Any, script: Any) -> None:
    """A trace knows the line of each op, and calls an op's nodes in the order that it has them."""
    calls: dict[str, list[Any]] = defaultdict(list)
    for node in recorded.nodes:
        if hasattr(node.target, "overloadpacket"):
            calls[node.target.name().partition(".")[0]].append(node)
    for op, nodes in calls.items():
        # With other counts, as in a loop or a branch, nothing tells which is which.
        if len(traced := script.findAllNodes(op, False)) == len(nodes):
            for node, own in zip(nodes, traced, strict=True):
                frames = re.findall(r"(?m)^(.+)\((\d+)\): (\S+)$", own.sourceRange())
                summary = [(file, int(line), name, None) for file, line, name in frames[::-1]]
                node.meta["stack_trace"] = "".join(traceback.format_list(summary))
