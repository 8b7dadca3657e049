"""A known finding: one that is recorded, and so does not fail a run."""

import zlib
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import msgspec

from oracle.core import conditions
from oracle.core.case import Case
from oracle.core.cause import Cause, cause_id
from oracle.core.finding import Finding
from oracle.core.host import Host
from oracle.core.precision import DEFAULT, precision_of
from oracle.core.verdict import Kind
from oracle.findings.stored_inputs import Stored
from oracle.generate.build import build, layout, memory_layouts
from oracle.generate.space import Point, Space


class Known(
    msgspec.Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True, dict=True
):
    op: str
    route: str
    kind: Kind
    # The id of its cause. An entry without one gets a cause of its own, from its reason.
    cause: str = ""
    reason: str = ""
    link: str = ""
    # Whether the backend's own documentation, at `link`, states this behaviour.
    documented: bool = False
    workaround: str = ""
    # Words that the error's signature must contain.
    error: str = ""
    condition: Any
    versions: dict[str, str] = {}
    # The CPU that it was seen on.
    cpu: str = ""
    # Vector extension or kernel library -> whether a host needs it, or must lack it, to show this.
    host: dict[str, bool] = {}
    # Whether its case fails only in some runs, so that a pass says nothing.
    intermittent: bool = False
    params: dict[str, Any]
    inputs: list[Stored] = []

    @cached_property
    def of_cause(self) -> Cause:
        """Reading a file replaces this by the cause that the entry names."""
        name, link = self.cause or cause_id("known", self.reason), self.link or None
        return Cause(
            id=name,
            title=self.reason,
            link=link,
            documented=self.documented,
            workaround=self.workaround,
        )

    @cached_property
    def digest(self) -> int:
        """Changes with the entry or its cause, for the result cache."""
        return zlib.crc32(repr((self, self.of_cause)).encode())

    @property
    def precision(self) -> str:
        return self.params.get("precision", DEFAULT)

    @property
    def is_quantised(self) -> bool:
        """Then it holds only in its own precision."""
        return precision_of(self.precision).quantised

    def point(self, space: Space) -> Point:
        return space.pinned({name: conditions.unspell(v) for name, v in self.params.items()})

    def is_fixed_by_a_pass(self, host: Host, versions: Mapping[str, str]) -> bool:
        """Whether a pass of its case means a fix, and not only that this host has other kernels."""
        if any(host.has(name) != needed for name, needed in self.host.items()):
            return False
        upgraded = any(versions.get(name, seen) != seen for name, seen in self.versions.items())
        return upgraded or not self.versions or self.cpu == host.cpu

    def annotate(self, finding: Finding) -> None:
        cause = self.of_cause
        finding.known, finding.reason = True, self.reason or cause.title
        finding.cause, finding.component, finding.part = cause.id, cause.component, cause.part
        finding.link, finding.documented = (
            self.link or cause.link or "",
            self.documented or cause.documented,
        )
        finding.workaround = self.workaround or cause.workaround
        finding.intermittent = self.intermittent

    def case(self, space: Space) -> Case:
        point = self.point(space)
        if not self.inputs:
            return build(space, point)
        case = Case(
            point, {}, [{} for _ in range(1 + max(each.run or 0 for each in self.inputs))], {}
        )
        case.layouts = memory_layouts(layout(space, point))
        for each in self.inputs:
            (case.constants if each.run is None else case.runs[each.run])[each.name] = each.array()
            if each.symbols:
                case.symbols[each.name] = each.symbols
        return case
