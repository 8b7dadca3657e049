"""An issue for a cause, in words that its project's maintainers know."""

import re

from oracle.core.cause import Cause
from oracle.core.cell import Cell
from oracle.core.finding import Finding
from oracle.core.precision import DEFAULT
from oracle.core.quantisation import KERNEL, SATURATION, SCHEME
from oracle.report import words
from oracle.report.markdown import URL, code, fenced, prose
from oracle.report.records import Matrix

# By the kind of failure.
WHAT_HAPPENS = {
    "value": "gives wrong values, with no error",
    "shape": "gives a result of the wrong shape",
    "dtype": "gives a result of the wrong dtype",
    "structure": "gives the wrong number of results",
    "unsupported": "is not supported",
    "error": "fails with an error",
    "crash": "crashes the process",
    "timeout": "hangs",
}
SOURCES = {"torch": "PyTorch", "tf": "TensorFlow"}


def title_of(cause: Cause, cell: Cell, finding: Finding) -> str:
    """A cause that nobody has named has a title in the oracle's own words."""
    return cause.title if cause.known else f"`{cell.op}` {WHAT_HAPPENS[finding.kind]}"


def untitled(script: str) -> str:
    """Without the repro's first line, which names a route and a stage."""
    return re.sub(r'\A""".*"""\n', "", script)


def issue(
    matrix: Matrix, cause: Cause, cell: Cell, finding: Finding, script: str, test: str
) -> str:
    """`test` is the name of the test's file, if it has one."""
    source, link = SOURCES.get(cell.source, "source"), finding.link or cause.link or ""
    model = f"Save this as `repro.py`, beside the attached `repro{finding.model}`."
    others = [*map(code, sorted({*cause.ops} - {cell.op}))]
    packages = matrix.environment.get(cell.backend, {}).items()
    versions = [f"- {prose(f'{name}: {x}')}" for name, x in packages if name != "version"]
    scheme = finding.case.params.get(SCHEME.format(cell.dtype))
    made = f", quantised with {code(scheme)}: s is signed, and u unsigned" if scheme else ""
    origin = f"from {prose(cell.reference)}"
    if finding.signature.startswith((KERNEL, SATURATION)):
        origin = "computed in float64 from that node's own inputs, in the units that it stores"
    parts = [
        f"# {prose(title_of(cause, cell, finding))}",
        link and f"Read this first: {link if URL.fullmatch(link) else code(link)}",
        "### Describe the bug",
        f"Once it is converted, this {source} code {WHAT_HAPPENS[finding.kind]}:",
        fenced(finding.call, "python"),
        f"The inputs are {code(words.inputs_text(finding.case))}.",
        cell.dtype != DEFAULT and f"The model is in {cell.dtype}{made}.",
        fenced("\n".join([finding.message, *words.side_by_side(finding)])),
        finding.silent and f"The expected result is {origin}.",
        finding.intermittent and "It fails only in some runs.",
        others and f"The same bug seems to affect {', '.join(others)}.",
        cause.workaround and f"A possible workaround: {prose(cause.workaround)}",
        "### To reproduce",
        finding.model and model,
        fenced(untitled(script), "python"),
        test and f"The attached `{test}` has a failing test for your test suite.",
        "### Environment",
        "\n".join([*versions, *([f"- CPU: {prose(matrix.host.cpu)}"] if matrix.host.cpu else [])]),
    ]
    return "\n\n".join(str(each) for each in parts if each) + "\n"
