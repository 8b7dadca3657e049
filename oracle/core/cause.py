"""A cause: one bug in one component. It explains one finding or a hundred."""

import re
import zlib
from collections.abc import Mapping

from msgspec import Struct, structs

from oracle.core.finding import UNDECIDED, Finding, Part


class Cause(Struct, kw_only=True):
    id: str
    title: str
    # The package at fault, such as "onnxscript".
    component: str = UNDECIDED
    part: Part = ""
    # An upstream issue; or, if `documented`, the page on which the backend states this behaviour.
    link: str | None = None
    documented: bool = False
    # What a user can change. This is advice: only a finding's `workarounds` have been run.
    workaround: str = ""
    # False if it was made up in this run, for a finding that matches no recorded cause.
    known: bool = True
    # The rest is gathered from the report's findings.
    ops: list[str] = []
    routes: list[str] = []
    versions: dict[str, str] = {}
    ordinary: bool = False
    # Whether it gives a wrong result with no error: on an ordinary case, if it has one.
    silent: bool = False
    # The largest `Finding.error_size` among those findings.
    error_size: float | None = None
    # Whether all of those findings are refusals, so that it is only a missing feature.
    only_refuses: bool = False
    # The real models that meet the condition of one of its ordinary findings.
    models: list[str] = []

    def without_findings(self) -> "Cause":
        bare = structs.replace(self, ops=[], routes=[], versions={}, models=[], error_size=None)
        return structs.replace(bare, ordinary=False, silent=False, only_refuses=False)

    def add(self, finding: Finding, op: str, route: str, versions: Mapping[str, str]) -> None:
        """`versions` has those of the route's packages, by module name."""
        self.only_refuses |= not self.ops
        self.ops, self.routes = sorted({*self.ops, op}), sorted({*self.routes, route})
        own = {name: v for name, v in versions.items() if name.replace("_", "-") == self.component}
        others = {n: v for n, v in versions.items() if n not in ("version", "platform", "python")}
        self.versions = self.versions | (own or others)
        if finding.ordinary and not self.ordinary:
            self.ordinary, self.silent, self.error_size, self.only_refuses = True, False, None, True
        if finding.ordinary or not self.ordinary:
            self.silent |= finding.silent
            self.only_refuses &= finding.kind == "unsupported"
            sizes = [size for size in (self.error_size, finding.error_size) if size is not None]
            self.error_size = max(sizes, default=None)


def cause_id(owner: str, text: str) -> str:
    """An id for a cause that nobody has named: the first words of `text`, and a digest of all."""
    words = re.findall("[a-z0-9]+", f"{owner} {text}".lower())
    return "-".join([*words[:6], f"{zlib.crc32(f'{owner} {text}'.encode()):08x}"[:6]])
