"""Wording that the terminal, the Markdown and the page share."""

from oracle.core.cell import Cell
from oracle.core.finding import CaseInfo, Finding
from oracle.report.records import Matrix

LEGEND = (
    "n/m: cases passed of cases run. WRONG: a silently wrong result. "
    "refused: the route says that it cannot. !: a new finding."
)
STATUS_WORDS = {"not-applicable": "n/a", "broken": "BROKEN"}
# The worst thing that happened in a cell names it.
LOUD_WORDS = {"crash": "crash", "timeout": "timeout", "error": "error", "unsupported": "refused"}


def headline(cell: Cell) -> str:
    kinds = {str(finding.kind) for finding in cell.findings}
    loud = next((word for kind, word in LOUD_WORDS.items() if kind in kinds), None)
    return "WRONG" if cell.silent else loud or STATUS_WORDS.get(cell.status, cell.status)


def cell_text(cell: Cell) -> str:
    new = "!" if any(finding.fails_run for finding in cell.findings) else ""
    return (
        headline(cell)
        + new
        + (f" {cell.passed}/{cell.cases}" if cell.cases else "")
        + " cached" * bool(cell.cached)
    )


def variant(cell: Cell) -> str:
    return cell.shapes if cell.dtype == "float32" else f"{cell.shapes} {cell.dtype}"


def label(matrix: Matrix, backend: str) -> str:
    version = matrix.environment.get(backend, {}).get("version", "")
    return f"{matrix.labels.get(backend, backend)} {version}".strip()


def cache_lines(matrix: Matrix) -> list[str]:
    if not (cached := [cell.cached for cell in matrix.cells if cell.cached]):
        return []
    return [
        f"From the cache: {sum(cached)} verdicts, in {len(cached)} of {len(matrix.cells)} cells."
    ]


def unchecked_lines(matrix: Matrix) -> list[str]:
    """Say so if the run, or one of its backends, compared no values."""
    if not matrix.compared_values:
        return [
            "NOTHING WAS VERIFIED: no value was compared in any case. Each cell's notes say why. "
            "Choose ops that have a call for these routes, and outputs that are not empty."
        ]
    checked = {cell.backend for cell in matrix.cells if cell.compared_values}
    backends = dict.fromkeys(cell.backend for cell in matrix.cells if cell.backend not in checked)
    return [f"No value was compared on {label(matrix, name)}." for name in backends]


def standing(finding: Finding) -> str:
    if finding.gate == "regression":
        return "regression"
    if finding.documented:
        return "documented"
    return "known" if finding.known else "in the baseline" if finding.gate else "new"


def inputs_text(case: CaseInfo) -> str:
    def shape(sizes: list[int], dynamic: list[int]) -> str:
        return ", ".join(
            f"{size}*" if axis in dynamic else str(size) for axis, size in enumerate(sizes)
        )

    text = "; ".join(
        f"{each.name}: {each.dtype}[{shape(each.shape, each.dynamic)}]{' constant' * each.constant}"
        for each in case.inputs
    )
    return text + (" (* dynamic)" if any(each.dynamic for each in case.inputs) else "")


def params_text(case: CaseInfo) -> str:
    return ", ".join(f"{name}={value}" for name, value in case.params.items() if value is not None)


def condition_text(finding: Finding) -> str:
    failed, tried = finding.checked
    return finding.condition + (f" ({failed} of {tried} fresh cases like it fail)" if tried else "")


def workaround_lines(finding: Finding) -> list[str]:
    return [
        f"the rewrite {each.rewrite} passes {each.passed} of {each.tried} failing cases tried"
        for each in finding.workarounds
    ] + [finding.workaround] * bool(finding.workaround)


def side_by_side(finding: Finding) -> list[str]:
    """Expected beside actual, with wrong elements starred."""
    if not (window := finding.difference):
        return []
    got = [
        [number + ("*" if mark == "x" else " ") for number, mark in zip(row, marks, strict=True)]
        for row, marks in zip(window.actual, window.marks, strict=True)
    ]
    left, right = _aligned(window.expected), _aligned(got)
    title = f"expected {window.output}{window.window}"
    width = max(len(title), len(left[0]))
    return [
        f"{a:<{width}} | {b}".rstrip() for a, b in [(title, "got"), *zip(left, right, strict=True)]
    ]


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        " ".join(text.rjust(width) for text, width in zip(row, widths, strict=True)) for row in rows
    ]


def blocker_fields(finding: Finding) -> list[tuple[str, str]]:
    """Where in a model the finding is, as (label, text). Empty for an op's own finding."""
    if not (blocker := finding.blocker):
        return []
    more = f", and {finding.count - 1} more like it" if finding.count > 1 else ""
    static = {True: "passes with static shapes", False: "fails with static shapes too", None: ""}
    doubt = "it fails alone, but was not shown to fail in the model"
    fields = [
        ("node", ", ".join(blocker.nodes) + more),
        ("module", blocker.module),
        ("source", blocker.line),
        ("static", static[blocker.static_helps]),
        ("caution", "" if blocker.confirmed else doubt),
    ]
    return [(label, text) for label, text in fields if text]
