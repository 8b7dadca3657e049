"""A worker's answers about a model. The last model stays loaded between them."""

import gc
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from msgspec.structs import replace

from oracle.core.model import Captured, Piece
from oracle.core.precision import DEFAULT, precision_of
from oracle.core.verdict import Reference
from oracle.errors import UsageError
from oracle.frameworks import interface, live, lossy_source, pretrained
from oracle.frameworks.formats import format_of
from oracle.frameworks.model_reference import add_references, measure_run
from oracle.frameworks.observe import Observation
from oracle.frameworks.pieces import Pieces
from oracle.frameworks.sensitivity import Survey
from oracle.frameworks.signature import Arguments
from oracle.frameworks.source_model import SourceModel
from oracle.generate.model_inputs import size_ranges
from oracle.judge.exceptions import summary
from oracle.worker import messages

T = TypeVar("T")


@dataclass
class LoadedModel:
    model: SourceModel
    # The check's own folder, so that a later check reads the file again.
    folder: str
    # The file that it was read from or written to, and then the one that routes get.
    files: list[str]
    is_live: bool = False
    observation: Observation | None = None
    # The model with the right outputs of the runs so far.
    whole: Piece | None = None
    # By the id of the case that their values were recorded on, and the nodes that they are inside.
    pieces: dict[tuple[str, ...], Pieces] = field(default_factory=dict)


# At most one, since a model takes much memory.
_loaded: list[LoadedModel] = []


def about_model(
    request: messages.ModelRequest, progress: Callable[[messages.Step], None]
) -> messages.Reply:
    if isinstance(request, messages.Capture):
        return _capture(request)
    if isinstance(request, messages.Open):
        return _open(request, progress)
    if isinstance(request, messages.ReadInterface):
        return _read_interface(request)
    if isinstance(request, messages.Measure):
        model, survey = _load(request.file, request.folder).model, Survey()
        return measure_run(
            model, request.calls, request.paths, survey, request.patterns, request.carried
        )
    if isinstance(request, messages.SaveValues):
        model, folder = _load(request.file, request.folder).model, request.folder
        return messages.SavedValues(
            lossy_source.save_weights(model, request.runs[0], folder),
            [lossy_source.save_activations(model, each, folder) for each in request.runs],
        )
    if isinstance(request, messages.RecordValues):
        pieces = _pieces(request)
        return messages.Nodes(pieces.nodes, pieces.layers, pieces.graph.header)
    return _pieces(request.model).cut(request.cut, request.model.folder)


def _read_interface(request: messages.ReadInterface) -> messages.InterfaceRead:
    file, name, form = request.file, request.signature, format_of(request.file)
    if name and (narrow := form.with_signature):
        file = _read(file, lambda path: narrow(path, name, request.folder))
    return messages.InterfaceRead(file, _read(file, form.interface)._replace(signature=name))


def _capture(request: messages.Capture) -> Captured:
    _unload()
    for setup in request.setups:
        live.function_named(setup, request.project)()
    if pretrained.is_pretrained(request.function):
        captured, observation = _capture_pretrained(request)
    else:
        model, example = live.from_function(request.function, request.project)
        plan, suffixes = request.input_plan, request.suffixes
        captured, observation = live.capture(model, example, plan, suffixes, request.folder)
    if observation:
        files = [captured.graph_file]
        _loaded.append(LoadedModel(observation.model, request.folder, files, True, observation))
    return captured


def _capture_pretrained(request: messages.Capture) -> tuple[Captured, Observation | None]:
    from oracle.frameworks.decoders.serving import Serving, is_generative, serving

    model, example, usual = pretrained.load(request.function, request.trust)
    plan, folder = request.input_plan, request.folder
    made = serving(model, example, usual, plan) if is_generative(model, example, plan) else ""
    if isinstance(made, Serving):
        # Its weights may have been upcast in a copy.
        del model
        call = Arguments((), made.example)
        captured, observation = live.capture(made.module, call, made.plan, [], folder, made.live)
        captured.part, captured.later_parts = made.part, made.later_parts
        captured.generation = made.generation
        captured.notes += made.notes
        return captured, observation
    example, plan = pretrained.fitted(example, usual, plan)
    captured, observation = live.capture(model, example, plan, request.suffixes, folder)
    captured.notes += [made] if made else []
    return captured, observation


def _open(request: messages.Open, progress: Callable[[messages.Step], None]) -> messages.Opened:
    loaded, converted = _load(request.file, request.folder), request.input_plan.converted
    model, observed = loaded.model, request.observed
    if converted and converted.is_quantised and not request.diagnoses:
        raise UsageError("a quantised file is checked on its own runtime: leave out --backends")
    is_own_source = request.diagnoses and precision_of(model.precision).quantised and not converted
    if observed is None:
        observation = loaded.observation or _observe(model, request, is_own_source)
        loaded.observation = observation
        observed = observation.with_probes() if request.extent == "all" else observation.observed
    if is_own_source:
        piece = lossy_source.by_itself(observed, request.file, model.precision)
        return messages.Opened(piece, piece)
    if (
        converted
        and converted.precision != DEFAULT
        and (converted.is_quantised or not lossy_source.computes_in_half(model, observed))
    ):
        piece = lossy_source.with_own_outputs(model, observed, request.file, converted.precision)
        return messages.Opened(piece, interface.held_to(piece, converted, request.converted))
    if loaded.whole is None:
        file = "" if loaded.is_live else model.for_routes(observed.case, request.folder)
        loaded.files.append(file or request.file)
        loaded.whole = Piece(observed.case, Reference(missing=observed.missing), loaded.files[-1])
    if request.extent != "inputs":
        for run in add_references(loaded.whole, model, observed):
            progress(messages.Step("finding the right outputs", run, len(observed.outputs)))
    held = interface.held_to(loaded.whole, converted, request.converted) if converted else None
    return messages.Opened(loaded.whole, held)


def _observe(model: SourceModel, request: messages.Open, is_own_source: bool) -> Observation:
    plan = request.input_plan
    declared = model.declared(plan)
    size_ranges(plan.dynamic, declared)
    if plan.converted:
        declared = interface.narrowed(declared, plan.converted)
    if not plan.inputs and (example := model.example()):
        plan = replace(plan, inputs=[example])
    if is_own_source:
        # Only the inputs are wanted, and ONNX's evaluator refuses valid quantised graphs.
        model, plan = lossy_source.InputsOnly(model), replace(plan, probes="sizes")
    return Observation(model, declared, plan)


def _pieces(request: messages.RecordValues) -> Pieces:
    if _loaded and _loaded[0].is_live:
        # Nodes go by the names that converters will find in the file.
        _unload()
    loaded, key = _load(request.file, request.folder), (request.case.id, *request.inside)
    if key not in loaded.pieces:
        if request.inside:
            around = _pieces(replace(request, inside=request.inside[:-1]))
            loaded.pieces[key] = around.inside(request.inside[-1])
        else:
            loaded.pieces.clear()
            loaded.pieces[key] = Pieces(loaded.model.graph(request.case.runs[0]), request.case)
    return loaded.pieces[key]


def _load(file: str, folder: str) -> LoadedModel:
    if not any(each.folder == folder and file in each.files for each in _loaded):
        _unload()
        form = format_of(file)
        _loaded.append(
            LoadedModel(_read(file, form.open or form.open_for_quantised), folder, [file])
        )
    return _loaded[0]


def _unload() -> None:
    _loaded.clear()
    gc.collect()


def _read(file: str, read: Callable[[str], T] | None) -> T:
    assert read is not None
    try:
        return read(file)
    except UsageError:
        raise
    except Exception as error:
        description = format_of(file).description
        raise UsageError(f"cannot load {file} as {description}: {summary(error)}") from None
