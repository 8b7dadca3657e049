"""A live torch module: run as it is, and written as each file that a route starts from."""

import inspect
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from msgspec.structs import replace

from oracle.core.case import Case, laid_out, layout_of
from oracle.core.model import Arrays, Captured, Declared, Dynamic, InputPlan
from oracle.errors import UsageError
from oracle.frameworks import torch_export
from oracle.frameworks.graph import Graph
from oracle.frameworks.observe import Observation
from oracle.frameworks.probing.probe import Prober
from oracle.frameworks.probing.value_probes import ValueProbes
from oracle.frameworks.signature import Signature
from oracle.frameworks.source_model import TRAINING, NoReference, SourceModel, Writes
from oracle.frameworks.torch_branches import TracedBranches
from oracle.frameworks.torch_export import STAGES
from oracle.frameworks.torch_models import ExportedModel, ScriptModel
from oracle.frameworks.torch_state import outputs_of, state_restored, writes_of
from oracle.frameworks.torch_values import tensors_in
from oracle.generate import model_inputs
from oracle.generate.model_inputs import resized, shapes_of
from oracle.generate.size_search import SizeSearch
from oracle.generate.size_space import Guard, SizeSpace
from oracle.judge.exceptions import verdict_of
from oracle.route import Job


class LiveModule(SourceModel):
    def __init__(self, module: Any, signature: Signature, input_plan: InputPlan) -> None:
        self.module, self._signature, self._dynamic = module, signature, input_plan.dynamic
        # Its export or its trace, once there is one.
        self.captured: SourceModel | None = None
        # The lists and dicts among its arguments that a call has changed.
        self._changed: set[str] = set()

    def call(self, *tensors: Any) -> Any:
        args, keywords = self._signature.bind(tensors)
        result = self.module(*args, **keywords)
        self._changed.update(self._signature.changed(tensors, args, keywords))
        return result

    def export(self, inputs: Arrays, dynamic: Sequence[Dynamic], keeps_signature: bool) -> Any:
        if keeps_signature:
            return torch_export.export(self.module, self._signature.bind, inputs, dynamic)
        flat = Flat(self.module, self.call)
        return torch_export.export(flat, lambda tensors: (tuple(tensors), {}), inputs, dynamic)

    def declared(self, input_plan: InputPlan) -> dict[str, Declared]:
        own = model_inputs.declared_by(input_plan.inputs[0], input_plan.dynamic)
        if not isinstance(self.captured, ExportedModel):
            return own
        # A size that the export has fixed may still be dynamic in a file that someone else made.
        return {
            name: each._replace(
                shape=[
                    exported if isinstance(exported, str) else asked
                    for exported, asked in zip(each.shape, own[name].shape, strict=True)
                ]
            )
            for name, each in self.captured.declared(input_plan).items()
        }

    def run(self, inputs: Arrays, earlier: Sequence[Arrays] = ()) -> Arrays:
        return outputs_of(self.module, self.call, inputs, earlier)

    def writes(self, calls: Sequence[Arrays]) -> Writes:
        writes = writes_of(self.module, self.call, calls)
        return writes._replace(inputs=sorted({*writes.inputs, *self._changed}))

    def guards_at(self, inputs: Arrays) -> Sequence[Guard]:
        # Any size may be fixed on that side, and what fixes it is a guard too.
        dynamic = [replace(each, is_required=False) for each in self._dynamic]
        with suppress(Exception), state_restored(self.module):
            program = self.export(inputs, dynamic, self._signature.is_flat)
            return ExportedModel(program, [*inputs]).guards
        return ()

    def graph(self, inputs: Arrays) -> Graph:
        if self.captured is None:
            raise NoReference("the module has not been captured")
        return self.captured.graph(inputs)


class Flat(torch.nn.Module):
    """It takes and gives only tuples of tensors, which every backend can call."""

    def __init__(self, module: Any, call: Callable[..., Any]) -> None:
        super().__init__()
        # Not `eval()`, which would also change the user's module.
        self.model, self.call, self.training = module, call, False

    def forward(self, *args: Any) -> Any:
        return tuple(tensors_in(self.call(*args)).values())


def parameter_names(module: Any) -> list[str]:
    if schema := getattr(module.forward, "schema", None):
        return [each.name for each in schema.arguments[1:]]
    parameters = inspect.signature(module.forward).parameters.values()
    return [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]


def capture(
    module: Any, signature: Signature, input_plan: InputPlan, suffixes: Collection[str], folder: str
) -> tuple[Captured, Observation]:
    if any(each.training and _is_random_or_adapts(each) for each in module.modules()):
        raise UsageError(TRAINING)
    given = input_plan.inputs[0]
    live = LiveModule(module, signature, input_plan)
    flat, captured = Flat(module, live.call), Captured({})
    case = Case({}, {}, [given], layouts={name: layout_of(x) for name, x in given.items()})

    def write(suffix: str, make: Callable[[str], Any]) -> Any:
        try:
            with state_restored(module):
                made = make(file := f"{folder}/model{suffix}")
        except Exception as error:
            captured.failures[suffix] = verdict_of(error, STAGES[suffix].name, 0)
            return None
        captured.files[suffix] = file
        return made

    def export(file: str) -> Any:
        program = live.export(example, input_plan.dynamic, keeps_signature)
        torch_export.save(program, file, [*given], scope)
        return program

    def convert(file: str) -> None:
        # Not under `no_grad`, where some layers call fused ops that no converter has.
        stage = STAGES[Path(file).suffix]
        product = stage.run(flat, Job([case], live.call, {}, folder=folder))
        if stage.gives != "onnx":
            product.save(file)

    # Converters take only tensors, so any other argument is part of the graph.
    keeps_signature = input_plan.ships and signature.is_flat
    example, scope = _exportable(live, input_plan), "" if keeps_signature else "model"
    if program := write(".pt2", export):
        live.captured = ExportedModel(program, [*given], scope)
        live.guards = live.captured.guards
    # The trace also serves the legacy exporter's search, since that exporter starts from one.
    if {".pt", ".onnx"} & {*suffixes}:
        write(".pt", convert)
        with suppress(Exception), state_restored(module):
            branches = TracedBranches(flat, [*map(torch.tensor, given.values())])
            captured.frozen, live.landmarks = branches.line, branches.landmarks
            if branches.computes_sizes and not input_plan.ships:
                axes = [(name, axis) for name, x in given.items() for axis in range(x.ndim)]
                program = live.export(
                    example, [Dynamic(*x, is_required=False) for x in axes], False
                )
                torch_export.save(program, f"{folder}/sized.pt2", [*given], scope)
                captured.sized = f"{folder}/sized.pt2"
    if not captured.files:
        hint = (
            ""
            if suffixes
            else " The routes torch.coreml and torch.onnx-legacy.ort trace it instead."
        )
        raise UsageError(
            f"torch.export fails on the model: {captured.failures['.pt2'].message}{hint}"
        )
    live.captured = live.captured or ScriptModel(captured.files[".pt"])
    observation = Observation(live, live.declared(input_plan), input_plan)
    case = observation.observed.case
    if ".onnx" in suffixes:
        write(".onnx", convert)
    return captured, observation


def _exportable(live: LiveModule, input_plan: InputPlan) -> Arrays:
    """The example with no dynamic size below 2, since an export would fix such a size."""
    given = input_plan.inputs[0]
    axes = model_inputs.dynamic_axes(input_plan.dynamic, {n: x.ndim for n, x in given.items()})
    shapes = {
        name: tuple(max(n, 2) if axis in axes[name] else n for axis, n in enumerate(array.shape))
        for name, array in given.items()
    }
    if shapes == shapes_of(given):
        return given
    # Other sizes may have to grow with them, as a mask's does with its cache.
    prober = Prober(live, input_plan.precision, lambda inputs: inputs)
    with suppress(Exception):
        values = ValueProbes(prober, prober.run(given), keeps_values=True)
        declared = model_inputs.declared_by(given, input_plan.dynamic)
        space = SizeSpace(declared, shapes_of(given), {}, values.masks)
        search = SizeSearch(space, lambda each: {} if values.at(each) else None)
        shapes = space.shapes(search.at_least(2)) or shapes
    return {name: laid_out(resized(x, shapes[name]), layout_of(x)) for name, x in given.items()}


def _is_random_or_adapts(module: Any) -> bool:
    return "Dropout" in type(module).__name__ or getattr(module, "track_running_stats", False)
