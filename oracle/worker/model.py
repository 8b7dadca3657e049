"""A worker's answers about a model. The model stays loaded between them, but need not."""

import functools
import gc
from collections.abc import Callable
from typing import TypeVar

from msgspec.structs import replace

from oracle.core.model import Captured, Piece
from oracle.core.verdict import Reference
from oracle.errors import UsageError
from oracle.frameworks import interface, live, quantised_source
from oracle.frameworks.formats import format_of
from oracle.frameworks.model_reference import measure_run, whole_piece
from oracle.frameworks.observe import observe
from oracle.frameworks.pieces import Pieces
from oracle.frameworks.sensitivity import Survey
from oracle.frameworks.source_model import SourceModel
from oracle.generate.model_inputs import size_ranges
from oracle.judge.exceptions import summary
from oracle.worker import messages

T = TypeVar("T")
# The one graph whose values are recorded, by its file, the folder of its check, and its case.
_recorded: dict[tuple[str, str, str], Pieces] = {}


def about_model(request: messages.ModelRequest) -> messages.Reply:
    try:
        if isinstance(request, messages.Capture):
            return _capture(request)
        if isinstance(request, messages.Open):
            return _open(request)
        if isinstance(request, messages.ReadInterface):
            return messages.InterfaceRead(_read(request.file, format_of(request.file).interface))
        if isinstance(request, messages.Measure):
            model, survey = _load(request.file, request.folder), Survey(request.precision)
            return measure_run(model, request.inputs, request.earlier, request.paths, survey)
        if isinstance(request, messages.RecordValues):
            pieces = _pieces(request)
            return messages.Nodes(pieces.nodes, pieces.layers, pieces.graph.header)
        return _pieces(request.model).cut(
            request.places,
            request.model.folder,
            request.static,
            request.judged,
            request.outputs,
            request.varied,
        )
    except UsageError as error:
        return messages.BadModel(str(error))


def _capture(request: messages.Capture) -> Captured:
    for setup in request.setups:
        live.function_named(setup, request.project)()
    made = live.from_function(request.function, request.project)
    captured = live.capture(*made, request.input_plan, request.suffixes, request.folder)
    # The live model is freed before its file is read back.
    del made
    gc.collect()
    return captured


def _open(request: messages.Open) -> messages.Opened:
    model, observed, input_plan = (
        _load(request.file, request.folder),
        request.observed,
        request.input_plan,
    )
    converted = input_plan.converted
    if converted and converted.is_quantised and not request.diagnoses:
        raise UsageError("a quantised file is checked on its own runtime: leave out --backends")
    if observed is None:
        declared = model.declared(input_plan)
        size_ranges(input_plan.dynamic, declared)
        if converted:
            declared = interface.narrowed(declared, converted)
        if not input_plan.inputs and (example := model.example()):
            input_plan = replace(input_plan, inputs=[example])
        if request.diagnoses and model.is_quantised and not converted:
            # Only the inputs are wanted, and ONNX's evaluator refuses valid quantised graphs.
            inputs = observe(
                quantised_source.InputsOnly(model), declared, replace(input_plan, probes="sizes")
            )
            piece = quantised_source.by_itself(inputs, request.file)
            return messages.Opened(piece, piece)
        observed = observe(model, declared, input_plan)
    if converted and converted.is_quantised:
        piece = quantised_source.held_to_source(
            model, observed, converted, request.converted, request.folder
        )
        return messages.Opened(piece, piece)
    source = whole_piece(model, observed) if request.judged else Piece(observed.case, Reference())
    source.file = model.for_routes(request.file, source.case, request.folder)
    held = interface.held_to(source, converted, request.converted) if converted else None
    return messages.Opened(source, held)


def _pieces(request: messages.RecordValues) -> Pieces:
    if (key := (request.file, request.folder, request.case.id)) not in _recorded:
        _recorded.clear()
        _recorded[key] = Pieces(_load(*key[:2]).graph(request.case.runs[0]), request.case)
    return _recorded[key]


@functools.lru_cache(1)
def _load(file: str, folder: str) -> SourceModel:
    """Each check has a `folder` of its own, so a later one reads the file again."""
    return _read(file, format_of(file).open)


def _read(file: str, read: Callable[[str], T] | None) -> T:
    assert read is not None
    try:
        return read(file)
    except UsageError:
        raise
    except Exception as error:
        description = format_of(file).description
        raise UsageError(f"cannot load {file} as {description}: {summary(error)}") from None
