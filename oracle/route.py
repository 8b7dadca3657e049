"""What a backend is made of. A backend's module imports its framework only inside functions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from oracle.core.calling import Ports
from oracle.core.case import Case, name_in_pack
from oracle.core.finding import Part
from oracle.core.placement import Placement
from oracle.core.precision import DEFAULT, precision_of
from oracle.core.verdict import Kind
from oracle.judge.devices import Device

# A route's source -> the module to import.
MODULES = {"torch": "torch", "tf": "tensorflow"}
OpenFile = Callable[[str], Callable[[dict[Any, np.ndarray]], Any]]


@dataclass(frozen=True)
class Feed:
    """One runtime input of a graph."""

    name: str
    example: np.ndarray
    # axis -> symbol. Packed cases share no symbol.
    symbols: dict[int, str]

    @property
    def shape(self) -> list[int | None]:
        return [None if i in self.symbols else n for i, n in enumerate(self.example.shape)]


@dataclass
class Job:
    """One graph to convert and run: a case alone, or several packed together."""

    cases: list[Case]
    function: Callable[..., Any]
    settings: Mapping[str, Any]
    # Whether a stage may trade the backend's default settings for speed.
    fast: bool = False
    # For temporary files. It is removed after the job.
    folder: str = ""
    # Stages may leave these for the report.
    emitted: str = ""
    # What the backend calls each output. Empty if it keeps the source's structure.
    output_names: list[str] = field(default_factory=list)
    # Given the feeds, why the exported graph does not claim to handle their sizes, if so.
    rejects: Callable[[Sequence[np.ndarray]], str] | None = None
    # False only in an experiment, and for the one stage whose optimiser is in question.
    optimize: bool = True
    # True while a stage is written into a repro script, which cannot import the oracle.
    is_repro: bool = False
    # If set, the folder in which a stage saves the converted model, as `model` with its suffix.
    output: str = ""
    # What the `setup` function returned: for an exporter to ONNX, a converter for each op.
    converters: Any = None
    # On a route with a device: for each output, where its nodes ran.
    placements: list[Placement] = field(default_factory=list)

    @property
    def precision(self) -> str:
        return self.cases[0].precision

    @property
    def is_of_a_model(self) -> bool:
        return self.cases[0].is_of_a_model

    @property
    def half(self) -> bool:
        return self.precision == "float16"

    @property
    def is_quantised(self) -> bool:
        return precision_of(self.precision).quantised

    @property
    def calibration(self) -> list[list[np.ndarray]]:
        """The inputs that a quantiser measures its ranges on."""
        return [*map(self.arrays, range(self.cases[0].given))]

    @property
    def example(self) -> list[np.ndarray]:
        """The inputs to trace with."""
        return self.arrays(0)

    @property
    def names(self) -> list[str]:
        return [feed.name for feed in self.feeds]

    @property
    def result_names(self) -> list[str]:
        """What the file is to call its outputs. Empty if the model has no names for them."""
        return self.cases[0].output_names

    @property
    def own_state(self) -> dict[int, int]:
        """The feeds that a runtime may keep between calls -> the places of their new values.

        Only a state that starts at zero does so in every runtime.
        """
        first = self.cases[0].runs[0]
        return {
            [*first].index(each.input): each.output
            for each in self.cases[0].carried
            if each.own and not first[each.input].any()
        }

    @property
    def shapes(self) -> dict[str, list[Any]]:
        """Each input's sizes: a number, or the name of a symbol."""
        return {
            feed.name: [feed.symbols.get(axis, n) for axis, n in enumerate(feed.example.shape)]
            for feed in self.feeds
        }

    @property
    def symbols(self) -> dict[str, int]:
        """Each symbol's size in the example."""
        return {s: each.example.shape[i] for each in self.feeds for i, s in each.symbols.items()}

    @property
    def ranges(self) -> dict[str, tuple[int, int]]:
        """The least and the most of each symbol for which the user gave them."""
        return {
            self._name(symbol, i): sizes
            for i, case in enumerate(self.cases)
            for symbol, sizes in case.ranges.items()
        }

    @property
    def feeds(self) -> list[Feed]:
        return [
            Feed(
                self._name(name, i),
                array,
                {axis: self._name(symbol, i) for axis, symbol in case.symbols.get(name, ())},
            )
            for i, case in enumerate(self.cases)
            for name, array in case.runs[0].items()
        ]

    @property
    def constants(self) -> dict[str, np.ndarray]:
        return {
            self._name(name, i): array
            for i, case in enumerate(self.cases)
            for name, array in case.constants.items()
        }

    def arrays(self, run: int) -> list[np.ndarray]:
        """The values of `feeds` in one run."""
        return [array for case in self.cases for array in case.laid_out(run).values()]

    def call(self, framework: Any, feeds: Sequence[Any], constants: Mapping[str, Any]) -> Any:
        """The spec's result on framework tensors; for a pack, a tuple of results."""
        stream = iter(feeds)
        results = []
        for i, case in enumerate(self.cases):
            inputs = {name: next(stream) for name in case.runs[0]}
            inputs |= {name: constants[self._name(name, i)] for name in case.constants}
            results.append(case.call(self.function, framework, inputs))
        return results[0] if len(results) == 1 else tuple(results)

    def _name(self, name: str, index: int) -> str:
        return name_in_pack(name, index) if len(self.cases) > 1 else name


def _stateless() -> None:
    """The reset of a runner that has no state."""


@dataclass(frozen=True)
class Runner:
    """A converted model, loaded. A route's last stage returns one, or only its `run`."""

    # From the feeds to the flat outputs.
    run: Callable[[Sequence[np.ndarray]], Sequence[Any]]
    _: KW_ONLY
    # For a runtime that keeps state between calls: restores the state of the first call.
    reset: Callable[[], object] = _stateless
    close: Callable[[], object] = lambda: None
    # What the user of the converted file must know to call it, such as the largest size it takes.
    limits: Sequence[str] = ()
    # Where the file that was saved has each input and output, for `Backend.open_file`.
    ports: Ports | None = None

    @property
    def has_state(self) -> bool:
        return self.reset is not _stateless

    def __call__(self, arrays: Sequence[np.ndarray]) -> Sequence[Any]:
        return self.run(arrays)


@dataclass(frozen=True)
class Kept:
    """How a stage's product is kept as files, so that a later run can start after that stage.

    The product must not depend on `Job.fast`, and the stage must declare all that it `needs`.
    """

    # The name of the file or the folder, such as "model.onnx". Others may go beside it.
    file: str
    # (the product, the path, the job). It may write nothing, and then nothing is kept.
    save: Callable[[Any, str, Job], object]
    # (the path, the job) -> the product. A repro that starts from the file holds its body.
    load: Callable[[str, Job], Any]


@dataclass(frozen=True)
class Stage:
    """One step of a route. The last one returns a `Runner`."""

    name: str
    # (the previous stage's product, the job) -> product
    run: Callable[[Any, Job], Any]
    # A repro holds the body of `run`, unless its lines are given here. They read `example`, the
    # traced inputs, and `feeds`, the inputs to run; the last stage's lines set `outputs`.
    script: Callable[[Job], str] | str | None = None
    _: KW_ONLY
    # The package whose code this runs, and what that code is. The default is the backend's own.
    component: str = ""
    part: Part = ""
    # The package of an optimiser that this stage runs unless `Job.optimize` is false.
    optimiser: str = ""
    # Called before `run`, and left out of repros: it may save time, and must change no result.
    speed_up: Callable[[], None] = lambda: None
    # Modules to import before the clock starts.
    needs: tuple[str, ...] = ()
    # Whether the product is immutable and ignores settings, so that routes can share it in memory.
    shared: bool = False
    kept: Kept | None = None
    # In place of `run` in a repro that starts from a file: a user's few lines, for a plain case.
    plainly: Callable[[Any, Job], Any] | None = None
    # "onnx" for the path of an ONNX file. A stage that does not say so has a serialised model.
    takes: Literal["", "onnx"] = ""
    # The same, or "program" for a `torch.export` program, which an experiment can run in torch.
    gives: Literal["", "onnx", "program"] = ""
    # For a stage of a `Lowering` that only some precisions go through.
    only_in: tuple[str, ...] = ()


@dataclass(frozen=True)
class Lowering:
    """How a route takes a float32 model to a lossy precision, and shows what each node computes."""

    # By precision, the ways to quantise that a model may get. The first that it can is the usual.
    schemes: Mapping[str, tuple[str, ...]]
    # In place of the route's own.
    stages: tuple[Stage, ...]
    _: KW_ONLY
    # In place of the last of those: it returns an `Examiner`. Or else, the route that has one.
    reading: Stage | None = None
    reader: str = ""
    # By precision, the choices of a case's scheme. Only these precisions have such cells.
    cells: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # The suffix of the route's float32 file, if that is what gets lowered.
    starts_from: str = ""
    # By precision, a module that only its lowering imports, and the command that installs it.
    needs: Mapping[str, tuple[str, str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Route:
    name: str
    source: Literal["torch", "tf"]
    stages: tuple[Stage, ...]
    _: KW_ONLY
    # "quick" routes run in every profile, "full" ones in nightly and release, "named" on request.
    tier: Literal["quick", "full", "named"] = "full"
    # The source framework itself, so it is not its own excuse.
    eager: bool = False
    # Precisions that are an option of the converter: for these the source model stays in float32.
    lowers_to: tuple[str, ...] = ()
    # dtype -> the dtype that the backend documents in its place.
    narrows: Mapping[str, str] = field(default_factory=dict)
    # Shown on the route's dynamic cells.
    dynamic_note: str = ""
    # For a repro where the runtime may be absent. Given the job, what is wrong, and the lines
    # that run and check the model, returns lines that also work without the runtime.
    inspection: Callable[[Job, str, str], str] | None = None
    lowering: Lowering | None = None
    # Whether a buffer that the model writes to keeps its value for the next call.
    keeps_state: bool = False
    # Whether its file holds a range for each dynamic size, which must cover all the runs.
    needs_ranges: bool = False
    # What the runtime hands nodes to, if it can. A stage then sets `Job.placements`.
    device: Device | None = None
    # Whether it needs more than the backend's other routes, and is left out where that is absent.
    optional: bool = False
    # In place of the backend's.
    open_file: OpenFile | None = None

    def with_stage(self, added: Stage | None) -> "Route":
        """After its exporter to ONNX, if it has one."""
        exporters = [count for count, stage in enumerate(self.stages, 1) if stage.gives == "onnx"]
        if added is None or added in self.stages or not exporters:
            return self
        count = exporters[0]
        return replace(self, stages=(*self.stages[:count], added, *self.stages[count:]))

    def in_precision(self, precision: str) -> "Route":
        """The route with the stages that its cells have in this precision."""
        return self.lowered(precision).reading_nodes() if self.schemes(precision) else self

    def lowered(self, precision: str) -> "Route":
        """With the stages that make a float32 model lossy."""
        assert self.lowering is not None
        stages = (x for x in self.lowering.stages if precision in x.only_in or not x.only_in)
        return replace(self, stages=tuple(stages))

    def reading_nodes(self) -> "Route":
        """With a last stage that shows what each node computes."""
        assert self.lowering and self.lowering.reading
        return replace(self, stages=(*self.stages[:-1], self.lowering.reading))

    def can_ship(self, precision: str) -> bool:
        return precision == DEFAULT or bool(self.lowering and precision in self.lowering.schemes)

    def schemes(self, precision: str) -> tuple[str, ...]:
        """The ways in which its cells are quantised. Empty in a float precision."""
        return self.lowering.cells.get(precision, ()) if self.lowering else ()

    def narrows_in(self, precision: str) -> dict[str, str]:
        """A precision that the converter applies narrows the outputs too."""
        return {**self.narrows, **({DEFAULT: precision} if precision in self.lowers_to else {})}

    def source_case(self, case: Case) -> Case:
        """The case as the source model gets it."""
        if case.onnx_names and any(stage.gives == "onnx" for stage in self.stages):
            case = case.for_onnx()
        return case.widened() if case.precision in self.lowers_to else case

    @property
    def needs(self) -> list[str]:
        return needs_of(self.stages)

    @property
    def kept_counts(self) -> list[int]:
        """The places, counted from 1, of the stages whose products are kept. The last never is."""
        return [count for count, stage in enumerate(self.stages[:-1], 1) if stage.kept]


def needs_of(stages: Sequence[Stage]) -> list[str]:
    return list(dict.fromkeys(module for stage in stages for module in stage.needs))


class Remedy(NamedTuple):
    """A setting that is tried where a conversion fails with these words."""

    error: str
    setting: str
    value: str
    # What it changes, as a sentence.
    summary: str


@dataclass(frozen=True)
class Backend:
    name: str
    routes: tuple[Route, ...]
    _: KW_ONLY
    # The module, or else the distribution, whose version is the backend's.
    module: str
    # What to `pip install`.
    requirement: str
    # Called in the worker, since the answer may depend on its platform.
    label: Callable[[], str]
    aliases: tuple[str, ...] = ()
    # The settings that its stages read, besides `setup`.
    settings: tuple[str, ...] = ()
    remedies: tuple[Remedy, ...] = ()
    # What `Job.fast` changes, for the report.
    fast_note: str = ""
    # For a runtime that prints why it failed: a pattern for that line. Its group is the reason.
    logged: str = ""
    # A pattern for the text that its errors all have. That is left out of a finding's message.
    boilerplate: str = ""
    # A pattern for words of its own that mean a refusal, such as that it lacks an op.
    refusals: str = ""
    # Those of the files that `oracle fix` writes for it, such as ".tflite".
    suffixes: tuple[str, ...] = ()
    # For `run.py`, which holds its source. Given the folder with the saved file, it returns a
    # function from a dict of arrays to the results. `Runner.ports` has the keys of both.
    open_file: OpenFile | None = None
    # The precision that its converter lowers a model to unless it is told not to, as we do.
    usual_precision: str = DEFAULT

    def requirement_for(self, route: Route) -> str:
        """What to `pip install` for one route. Our own extras come in one for each source."""
        ours = self.requirement == f"pytest-op-oracle[{self.name}]"
        both = len({each.source for each in self.routes}) > 1
        light = f"pytest-op-oracle[{self.name}-{MODULES[route.source]}]"
        return light if ours and both else self.requirement


class Fault(Exception):
    """Raised by a stage that has itself seen the backend go wrong."""

    def __init__(self, kind: Kind, message: str) -> None:
        super().__init__(message)
        self.kind = kind


@dataclass(frozen=True)
class NoOutput:
    """Returned in place of one output, so that the other cases of a pack keep theirs."""

    outcome: Literal["unverified"] | Kind
    message: str
