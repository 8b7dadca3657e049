"""A spec's parameter space: every parameter has a short list of choices, simplest first."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from oracle.core.case import frozen
from oracle.core.precision import DEFAULT, precisions
from oracle.errors import OracleError, unknown
from oracle.generate import quantised
from oracle.judge.error_models import MODELS, SIMULATED
from oracle.spec import Choices, Params, Spec

# "batch" makes the batch symbolic; "sizes" also the parameters that `Spec.dynamic` names.
DYNAMIC = ("static", "batch", "sizes")
SEEDS = range(256)
# Only a rare case has one of these: its inputs' order in memory, or an input that is a constant.
INPUT_LAYOUT, CONSTANT_INPUT = "input_layout", "constant_input"

Point = dict[str, Any]
Pick = Callable[[str, Sequence[Any]], Any]


def position(choices: Sequence[Any], value: Any) -> int | None:
    """Like `index`, but 1, 1.0 and True are three different choices."""
    if isinstance(choices, range):
        return choices.index(value) if type(value) is int and value in choices else None
    if type(value) is str:
        return choices.index(value) if value in choices else None
    spelled = repr(frozen(value))
    return next((i for i, each in enumerate(choices) if repr(frozen(each)) == spelled), None)


@dataclass(frozen=True)
class Space:
    spec: Spec
    # The source framework: its call may cover only a part of the space.
    source: str
    nan: bool = False
    # That of its cell; and if that is quantised, the route's ways to quantise.
    precision: str = DEFAULT
    schemes: tuple[str, ...] = ()
    # A parameter, and the rare choice that it has in every point.
    rare: tuple[str, Any] | None = None

    @cached_property
    def declared(self) -> dict[str, Choices]:
        own = dict(self.spec.params)
        # Few backends have a precision that is cast to, so it says nothing of another cell's fault.
        native = [name for name, each in precisions().items() if each.dtype == name]
        floats: dict[str, Choices] = {
            "precision": tuple(dict.fromkeys([*native, self.precision])),
            "dynamic": DYNAMIC if self.spec.dynamic else DYNAMIC[:2],
            "weights": own.pop("weights", ("constant", "runtime")),
            "batch": own.pop("batch", lambda p: (1, 2, 3, 0)),
            **own,
            "values": own.get("values", self._styles),
            "seed": SEEDS,
        }
        if self.rare:
            floats[self.rare[0]] = self.rare[1:]
        if not self.schemes:
            return floats
        return quantised.declared(self.spec, floats, self.precision, self.schemes)

    @cached_property
    def further(self) -> set[str]:
        """The parameters that only a rare case has."""
        names = {INPUT_LAYOUT, CONSTANT_INPUT, *(each.name for each in self.spec.rare)}
        return names - self.spec.params.keys()

    @cached_property
    def usual(self) -> "Space":
        return replace(self, rare=None)

    def has(self, name: str, point: Mapping[str, Any]) -> bool:
        """Whether the point's value of that parameter is one of its choices."""
        earlier = dict(itertools.takewhile(lambda pair: pair[0] != name, point.items()))
        return position(self.choices(name, self.pinned(earlier)), point[name]) is not None

    def has_the_parameters(self, params: Mapping[str, Any]) -> bool:
        """A spec may have gained or lost one since a case was stored."""
        return params.keys() - self.further == self.declared.keys() - self.further

    def choices(self, name: str, point: Mapping[str, Any]) -> Sequence[Any]:
        """What `name` may be, given the parameters declared before it."""
        declared = self.declared[name]
        if self.rare and point.get(emptied := self.rare[0]) == 0 and emptied in self.usual.sizes:
            # The choices of later parameters were not written for a size of 0.
            point = {**point, emptied: self.usual.choices(emptied, point)[0]}
        choices = declared(Params(**point)) if callable(declared) else declared
        if not choices:
            raise OracleError(f"parameter {name!r} has no choices when {dict(point)}")
        if name in self.symbolic(point):
            # Exporters specialise a dimension that is traced at size 0 or 1.
            return [size for size in choices if size >= 2] or [2]
        return choices

    def symbolic(self, point: Mapping[str, Any]) -> tuple[str, ...]:
        return self._symbolic[point.get("dynamic", "static")]

    def walk(self, pick: Pick) -> Point:
        """Build a valid point, one parameter after another."""
        point: Point = {}
        for name in self.declared:
            point[name] = frozen(pick(name, self.choices(name, point)))
        return point

    def nearest(self, wanted: Mapping[str, Any]) -> Point:
        """The valid point that keeps as much of `wanted` as it can."""

        def pick(name: str, choices: Sequence[Any]) -> Any:
            if name not in wanted:
                return choices[0]
            if position(choices, wanted[name]) is not None:
                return wanted[name]
            if name in self.sizes and isinstance(wanted[name], int):
                return min(choices, key=lambda size: abs(size - wanted[name]))
            return choices[0]

        return self.walk(pick)

    def pinned(self, fixed: Mapping[str, Any]) -> Point:
        """`fixed` as it is, even outside the choices, and the simplest choice for the rest."""
        point: Point = {}
        for name in self.declared:
            point[name] = frozen(fixed[name] if name in fixed else self.choices(name, point)[0])
        return point | {x: fixed[x] for x in sorted(self.further) if fixed.get(x) is not None}

    def covers(self, point: Point, rewrite: str = "") -> bool:
        call = self.spec.call(self.source, rewrite)
        limits = [x.only for x in self.spec.rare if x.only and x.name in (self.rare or ())[:1]]
        p = Params(**point)
        return call is not None and call.covers(p) and all(only(p) for only in limits)

    @cached_property
    def sizes(self) -> frozenset[str]:
        """Parameters declared as a `range`. Of a size, only parity and being 1 tend to matter."""
        point: Point = {}
        names = {"batch"}
        for name in self.declared:
            point[name] = frozen((choices := self.choices(name, point))[0])
            if isinstance(choices, range) and name != "seed":
                names.add(name)
        return frozenset(names)

    def facts(self, point: Point) -> Point:
        """What coverage and conditions talk about: the parameters and the spec's traits."""
        facts = {name: value for name, value in point.items() if name != "seed"}
        for name, trait in self.spec.traits.items():
            # A case stored by an older spec may lack a parameter that a trait reads.
            with suppress(AttributeError):
                facts[name] = trait(Params(**point))
        return facts

    @cached_property
    def _symbolic(self) -> dict[str, tuple[str, ...]]:
        return {"static": (), "batch": ("batch",), "sizes": ("batch", *self.spec.dynamic)}

    def _styles(self, p: Params) -> tuple[str, ...]:
        name = self.spec.error_model(p)
        if name not in (*MODELS, SIMULATED):
            raise OracleError(unknown("error model", name, MODELS))
        styles = ("ramp", "integers", "normal", "tiny", "large", "ties")
        if name == SIMULATED or not MODELS[name].extremes:
            return styles
        return (*styles, "limits", *(("nan",) if self.nan else ()))
