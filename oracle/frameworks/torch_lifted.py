"""A module whose buffers become further inputs and outputs, for a runtime that has no state."""

import re
from collections.abc import Sequence
from typing import Any

import torch

from oracle.core.calling import NEW_VALUE
from oracle.core.model import Arrays, Declared, Dynamic, InputPlan
from oracle.frameworks import torch_export
from oracle.frameworks.graph import Graph
from oracle.frameworks.probing.reading import Reading
from oracle.frameworks.source_model import SourceModel, Writes
from oracle.frameworks.torch_live import Flat, LiveModule
from oracle.frameworks.torch_models import ExportedModel
from oracle.frameworks.torch_state import outputs_of, writes_of
from oracle.frameworks.torch_values import ByPath, tensors_in, to_array
from oracle.generate import model_inputs
from oracle.generate.size_space import Guard


def written_buffers(live: LiveModule, program: Any) -> list[str]:
    """Those that a call changes, and those that the graph shows another call may."""
    buffers, inputs = dict(live.module.named_buffers()), live.exported_on
    if not buffers:
        return []
    names = {*live.writes([inputs]).buffers}
    written = Reading(live.graph(inputs), inputs).written
    in_graph = program.graph_signature.inputs_to_buffers
    scope = "" if live.keeps_signature else "model."
    names.update(in_graph[each].removeprefix(scope) for each in written & in_graph.keys())
    return [name for name in buffers if name in names]


class LiftedModule(SourceModel):
    """The module itself is still the reference. A call first puts the state in its buffers."""

    def __init__(
        self, live: LiveModule, program: Any, buffers: Sequence[str], dynamic: Sequence[Dynamic]
    ) -> None:
        self._live, self.kept, self.guards = live, {}, live.guards
        for buffer in buffers:
            name = re.sub(r"\W|^(?=\d)", "_", buffer)
            while name in live.exported_on or name in self.kept:
                name += "_"
            self.kept[name] = buffer
        self.first_state = {name: to_array(x).copy() for name, x in self._buffers().items()}
        outputs = self.run({**live.exported_on, **self.first_state})
        for name, first in self.first_state.items():
            if outputs[NEW_VALUE.format(name)].shape != first.shape:
                raise ValueError(f"the buffer {self.kept[name]} changes its shape")
        self.program = self._lifted(program, dynamic)
        self._captured = ExportedModel(self.program, self.names, "model")

    @property
    def names(self) -> list[str]:
        """Those of all the inputs."""
        return [*self._live.exported_on, *self.kept]

    def carries(self) -> dict[str, str]:
        return self._live.carries() | {name: NEW_VALUE.format(name) for name in self.kept}

    def declared(self, input_plan: InputPlan) -> dict[str, Declared]:
        return self._live.declared(input_plan)

    def run(self, inputs: Arrays, earlier: Sequence[Arrays] = ()) -> Arrays:
        return outputs_of(self._live.module, self._call, inputs)

    def writes(self, calls: Sequence[Arrays]) -> Writes:
        writes = writes_of(self._live.module, self._call, calls)
        others = [each for each in writes.buffers if each not in self.kept.values()]
        own = self._live.writes([self._own(calls[0])])
        return writes._replace(buffers=others, inputs=own.inputs)

    def guards_at(self, inputs: Arrays) -> Sequence[Guard]:
        return self._live.guards_at(self._own(inputs))

    def graph(self, inputs: Arrays) -> Graph:
        return self._captured.graph(inputs)

    def _own(self, inputs: Arrays) -> Arrays:
        return {name: array for name, array in inputs.items() if name not in self.kept}

    def _buffers(self) -> dict[str, Any]:
        return {name: self._live.module.get_buffer(path) for name, path in self.kept.items()}

    def _call(self, *tensors: Any) -> ByPath:
        count = len(tensors) - len(self.kept)
        # In place, since another object may hold the same tensor, as a cache does.
        for buffer, value in zip(self._buffers().values(), tensors[count:], strict=True):
            buffer.copy_(value)
        results = self._live.call(*tensors[:count])
        return ByPath(results | {NEW_VALUE.format(n): x for n, x in self._buffers().items()})

    def _lifted(self, program: Any, dynamic: Sequence[Dynamic]) -> Any:
        """In an exported module, each write to a buffer is in place."""
        module, given = program.module(check_guards=False), self._live.exported_on
        scope = "" if self._live.keeps_signature else "model."

        def call(*tensors: Any) -> dict[Any, Any]:
            args, keywords = program.call_spec.in_spec.unflatten(tensors[: len(given)])
            state = zip(self.kept.values(), tensors[len(given) :], strict=True)
            copies = {scope + path: each.clone() for path, each in state}
            results = torch.func.functional_call(module, copies, args, keywords)
            # A file names each output, so no two may be one tensor.
            own = [each.clone() for each in tensors_in(results).values()]
            return dict(enumerate([*own, *copies.values()]))

        # An axis of every input is none of the state's.
        axes = model_inputs.dynamic_axes(dynamic, {name: x.ndim for name, x in given.items()})
        own_axes = [Dynamic(name, axis) for name in axes for axis in axes[name]]
        inputs = {**given, **self.first_state}
        return torch_export.export(Flat(module, call), lambda x: (tuple(x), {}), inputs, own_axes)
