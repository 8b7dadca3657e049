"""The spec API. It imports no NumPy, so a test file that holds a spec costs nothing to collect."""

import importlib.util
import os
import re
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from types import SimpleNamespace
from typing import Any

from oracle.errors import unknown

# Parameters that every spec has without declaring them.
SHARED = ("precision", "dynamic", "values", "seed", "weights", "batch")


class Params(SimpleNamespace):
    """The parameters of one case, as attributes."""


Choices = Sequence[Any] | Callable[[Params], Sequence[Any]]


def given(**arguments: Any) -> dict[str, Any]:
    """The arguments that are not None, so that a call leaves the others out."""
    return {name: value for name, value in arguments.items() if value is not None}


@dataclass(frozen=True)
class Tensor:
    """One input of a case."""

    shape: Sequence[int]
    # "float" is the precision of the cell: float32 or float16. In any other it is float32.
    dtype: str = "float"
    _: KW_ONLY
    # A weight is tried both as a constant of the graph and as a runtime input.
    weight: bool = False
    # Takes an `oracle.values.Draw`, and returns the values to use instead of `draw.values`.
    fill: Callable[[Any], Any] | None = None
    # A runtime input's axes from the slowest in memory to the fastest, if not in their order.
    layout: Sequence[int] = ()


@dataclass(frozen=True)
class Call:
    """An op in one framework: `function(framework, p, **inputs)`."""

    function: Callable[..., Any]
    _: KW_ONLY
    # The part of the parameter space that this call can express.
    only: Callable[[Params], object] | None = None
    # Shown on the call's cells, such as "a composition of gathers".
    label: str = ""

    def covers(self, p: Params) -> bool:
        return self.only is None or bool(self.only(p))


@dataclass(frozen=True)
class Rare:
    """Further choices for a parameter, which get cases of their own in the larger profiles."""

    # If the spec does not declare it, only those cases have it.
    name: str
    choices: Sequence[Any]
    _: KW_ONLY
    # The cases in which such a choice has one right result.
    only: Callable[[Params], object] | None = None


CallLike = Call | Callable[..., Any]


@dataclass(frozen=True, eq=False)
class Spec:
    """One op: its parameters, its inputs, its call in each framework, and how it is judged."""

    name: str
    _: KW_ONLY
    inputs: Callable[[Params], Mapping[str, Tensor | None]]
    error: str | Callable[[Params], str]
    params: Mapping[str, Choices] = field(default_factory=dict)
    torch: CallLike | None = None
    tf: CallLike | None = None
    numpy: Callable[..., Any] | None = None
    dynamic: Sequence[str] = ()
    traits: Mapping[str, Callable[[Params], Any]] = field(default_factory=dict)
    examples: Sequence[Mapping[str, Any]] = ()
    # name -> {"torch": call, "tf": call}: other ways to say the same thing.
    rewrites: Mapping[str, Mapping[str, CallLike]] = field(default_factory=dict)
    # backend -> {setting: value}
    settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    aliases: Sequence[str] = ()
    # Whether it has cells in these. A mapping also gives some parameters other choices in them.
    int8: bool | Mapping[str, Choices] = False
    int4: bool | Mapping[str, Choices] = False
    # An input -> the place of the output that it gets in the next call. It needs `numpy`.
    carry: Mapping[str, int] = field(default_factory=dict)
    rare: Sequence[Rare] = ()
    # The modules that its calls import. Without them it is not run.
    needs: Sequence[str] = ()
    # The file and line that made it, which tell a second import of a spec from a namesake.
    origin: tuple[str, int] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        maker = traceback.extract_stack(limit=3)[0]
        object.__setattr__(self, "origin", (os.path.realpath(maker.filename), maker.lineno))
        problem = self._problem()
        if problem:
            raise ValueError(f"spec {self.name!r}: {problem}")

    def call(self, source: str, rewrite: str = "") -> Call | None:
        """The op, or one of its rewrites, in "torch" or "tf"."""
        found = self.rewrites[rewrite].get(source) if rewrite else getattr(self, source)
        return found if found is None or isinstance(found, Call) else Call(found)

    @property
    def missing(self) -> list[str]:
        """Those of `needs` that are not installed."""
        return [name for name in self.needs if importlib.util.find_spec(name) is None]

    def in_precision(self, quantised: str) -> bool | Mapping[str, Choices]:
        """Its field of that name."""
        return getattr(self, quantised)

    def error_model(self, p: Params) -> str:
        return self.error(p) if callable(self.error) else self.error

    def _problem(self) -> str:
        # The name becomes part of file names, test ids and a comma-separated option.
        if not re.fullmatch(r"[A-Za-z_]\w*", self.name, re.ASCII):
            return "a name has only letters, digits and underscores"
        if isinstance(self.needs, str) or not all(str(each).isidentifier() for each in self.needs):
            return 'needs is a list of top-level modules, such as ["torchvision"]'
        if not isinstance(self.rare, Sequence) or not all(isinstance(x, Rare) for x in self.rare):
            return 'rare is a list such as [Rare("dtype", ("int8", "uint8"))]'
        if self.carry and self.numpy is None:
            return "with carry it needs a numpy call, which computes the state of each call"
        if self.torch is None and self.tf is None:
            return "it needs a torch call or a tf call"
        for name, choices in self.params.items():
            if name in SHARED and name not in ("batch", "values", "weights"):
                return f"the parameter name {name!r} is reserved"
            if not callable(choices) and (
                isinstance(choices, str) or not isinstance(choices, Sequence) or not choices
            ):
                return f"parameter {name!r} needs a list of choices, not {choices!r}"
        used = [*self.dynamic, *(name for example in self.examples for name in example)]
        used += [name for x in (self.int8, self.int4) if isinstance(x, Mapping) for name in x]
        for name in used:
            if name not in self.params and name not in SHARED:
                return unknown("parameter", name, [*self.params, *SHARED])
        for name, calls in self.rewrites.items():
            if not isinstance(calls, Mapping) or not set(calls) <= {"torch", "tf"}:
                return f'rewrite {name!r} must be like {{"torch": call}} or {{"tf": call}}'
        return ""
