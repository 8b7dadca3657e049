"""The right answers for a case, and the verdict on what a route gave for it."""

from typing import Literal

import numpy as np
from msgspec import Struct

from oracle.core.calling import Ports
from oracle.core.placement import Placement

Kind = Literal["value", "shape", "dtype", "structure", "unsupported", "error", "crash", "timeout"]
# The backend gave an answer, and it was wrong.
SILENT = ("value", "shape", "dtype", "structure")
# The signature of a size that torch.export's program is guarded against.
GUARDED = "guarded"


class Selection(Struct):
    """The values that an output of indices, such as an `argmax`, selects from."""

    scores: np.ndarray
    # Per element. Scores that are within their bounds of each other are tied.
    bound: np.ndarray
    axis: int


class Rows(Struct):
    """How rounding errors change the rows of some outputs, as of boxes with their scores."""

    # The outputs with one number here share their rows. The axes up to `axis` count rows.
    group: int
    axis: int
    # For each simulated run, the place that each right row had in it, or -1.
    places: np.ndarray
    # The most other rows that such a run had.
    spare: int


class Expected(Struct):
    """The right answer for one output."""

    # Where the output is in the source's result, such as "[0]['boxes']".
    path: str
    # That of the source's native run.
    dtype: str
    # float64 for floats.
    value: np.ndarray
    # Per element. Infinite where the element cannot be verified.
    bound: np.ndarray
    alternatives: list[np.ndarray] = []
    selection: Selection | None = None
    # For an output that is judged as a set.
    rows: Rows | None = None


class Measured(Struct, tag=True):
    """The right answers for one run of a graph."""

    expected: list[Expected]
    # Whether rounding errors change the shape of an output, or make the graph fail.
    is_unstable: bool


class Reference(Struct):
    """The right answers for each run of a case."""

    runs: list[list[Expected]] = []
    # What computed them, such as "torch in float64".
    name: str = ""
    # Why there are none.
    missing: str = ""
    notes: list[str] = []
    # For a model: the runs that the oracle made up. One that cannot be judged is left out.
    probes: list[int] = []
    # The probes whose bounds are not yet complete, and those that rounding errors make unstable.
    provisional: list[int] = []
    inconclusive: list[int] = []
    # The runs on which the model's graph differs from the model itself.
    differing: list[int] = []
    # The steps of its sequences. They are judged first, so that a fault is told with its step.
    steps: list[int] = []
    # For a generated graph: its bounds are from simulated errors, as a model's are.
    is_simulated: bool = False

    def in_order(self, count: int) -> list[int]:
        """So many runs, as they are judged."""
        return [*dict.fromkeys([*(each for each in self.steps if each < count), *range(count)])]


class Difference(Struct):
    """A window on an output's last two axes, around its worst element. Numbers are text."""

    output: str
    # The window as an index, such as "[0, 1, 0:4, 2:10]".
    window: str
    expected: list[list[str]]
    actual: list[list[str]]
    # One string a row: "x" wrong, "." right, "?" not verifiable.
    marks: list[str]


class Element(Struct):
    """The worst element of a wrong output."""

    output: int
    index: tuple[int, ...]
    expected: str
    bound: float


class Verdict(Struct):
    outcome: Literal["pass", "unverified"] | Kind
    stage: str = ""
    message: str = ""
    signature: str = ""
    # The run, of a dynamic case's several sizes, that failed.
    run: int = 0
    # The file and function that raised the error.
    raised_in: str = ""
    # The name of the error's class.
    exception: str = ""
    # The top-level packages whose code the error passed through, outermost first.
    packages: list[str] = []
    # For wrong values: the largest finite error, over the largest right magnitude.
    error_size: float | None = None
    # What makes the case an edge case. Empty for an ordinary one.
    edge: str = ""
    # The name of the reference that it was judged against.
    reference: str = ""
    # How many output elements were held to a number. Empty and all-NaN outputs have none.
    compared: int = 0
    # The largest error as a share of its bound.
    worst: float = 0.0
    difference: Difference | None = None
    element: Element | None = None
    emitted: str = ""
    notes: list[str] = []
    # Whether the case had a graph to itself, at the backend's default settings.
    alone: bool = False
    # In int8: what the inputs were multiplied by in the run that failed.
    input_gain: int = 1
    # The relative error that quantisation has made. For a model that fails, what would be honest.
    loss: float | None = None
    # What the route said of how the outputs were computed, such as "delegated to XNNPACK".
    kernels: list[str] = []
    placement: Placement | None = None
    # What the route said of how its file must be called, such as the largest size that it takes.
    limits: list[str] = []
    ports: Ports | None = None
    # Whether the converted model kept anything from one call to the next.
    has_state: bool = False

    @property
    def failed(self) -> bool:
        return self.outcome not in ("pass", "unverified")

    @property
    def silent(self) -> bool:
        return self.outcome in SILENT

    @property
    def problem(self) -> str:
        """The message, after the kind and the stage of a failure."""
        where = f"{self.outcome} at stage {self.stage}: " if self.failed else ""
        return where + self.message

    @property
    def symptom(self) -> tuple[str, str, str]:
        """Never the values: a wrong output may be stale memory, and differ on each run."""
        return self.outcome, self.stage, self.signature
