"""Wording that the terminal, the Markdown and the page share."""

import shlex

from oracle.core.cause import Cause
from oracle.core.cell import Cell
from oracle.core.finding import UNDECIDED, CaseInfo, Finding, Workaround
from oracle.report import results
from oracle.report.records import Matrix

ORDINARY = "ordinary: no empty tensor, and no extreme value. edge: any other case."
RESULTS = "WRONG: a silently wrong result. refused: the route says that it cannot."
LEGEND = f"n/m: cases passed of cases run. {RESULTS} !: a new finding."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def cell_text(cell: Cell) -> str:
    """On all of the cell's cases."""
    return results.result(cell).text + (" cached" if cell.cached else "")


def ordinary_text(cell: Cell) -> str:
    """On ordinary cases of the cell's own dtype, then on those of each other dtype that fails."""
    own = results.result(cell, True, cell.dtype)
    others = {n: results.result(cell, True, n) for n in results.dtypes(cell) if n != cell.dtype}
    if own.word == "other dtype":
        texts = [f"{name} {each.text}" for name, each in others.items() if each.word != "no case"]
        return ", ".join(texts) or "no case"
    return ", ".join([own.text, *(f"{n} {each.text}" for n, each in others.items() if each.failed)])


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


def postponed_lines(matrix: Matrix) -> list[str]:
    postponed = (
        f"Not run, since the time budget ended: {counted(len(matrix.postponed), 'cell')}, "
        f"against {len(matrix.cells)} that ran."
    )
    earlier = f"Shown with the date of an earlier run: {counted(len(matrix.earlier), 'cell')}."
    return ([postponed] if matrix.postponed else []) + ([earlier] if matrix.earlier else [])


def unchecked_lines(matrix: Matrix) -> list[str]:
    """Say so if the run, or one of its backends, compared no values."""
    # A model that fails before it gives a value has its answer, and no ops to choose.
    if not matrix.compared_values and not (matrix.profile == "check" and matrix.has_findings):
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


def ordinary_or_edge(finding: Finding) -> str:
    """Which cases show the finding. Empty if the report does not say."""
    if finding.ordinary is None:
        return ""
    dtypes = ", ".join(finding.ordinary_dtypes if finding.ordinary else finding.dtypes)
    text = "ordinary cases" if finding.ordinary else "edge cases only"
    why = f": {finding.edge}" if finding.edge and not finding.ordinary else ""
    return text + (f" ({dtypes})" if dtypes else "") + why


def cause_text(finding: Finding, cause: Cause | None) -> str:
    if not cause:
        return finding.cause
    if not cause.known:
        return f"matches no known cause; listed as {cause.id}"
    named = f"{cause.id}: {cause.title}"
    return named if finding.known else f"new, and matches the known cause {named}"


def component_text(about: Finding | Cause) -> str:
    return f"{about.component} ({about.part})" if about.part else about.component


def was_attributed(finding: Finding) -> bool:
    """False where no component was looked for, so that "undecided" would claim too much."""
    return bool(finding.cause or finding.experiments or finding.component != UNDECIDED)


def size_text(size: float | None) -> str:
    """An error as a share of the largest right magnitude, such as "38%" or "12 times"."""
    if not size:
        return ""
    return f"{size:.3g} times" if size >= 2 else f"{float(f'{size * 100:.2g}'):g}%"


def error_text(size: float | None) -> str:
    return f"off by up to {size_text(size)}" if size else ""


def models_text(cause: Cause) -> str:
    """For the end of a phrase. Empty if no real model meets it."""
    return f", in {counted(len(cause.models), 'real model')}" if cause.models else ""


def fix_command(cell: Cell, tried: Workaround) -> str:
    """The command that applies it to a model. Empty for a spec's own rewrite, which has code."""
    if tried.rewrite and not tried.by_fix:
        return ""
    # With fixed sizes, a fault of a dynamic cell would not show, and so would not be mended.
    dynamic = ["--dynamic", "0"] if cell.shapes == "dynamic" else []
    options = ["--routes", tried.route or cell.route, *dynamic, *tried.fix_options]
    return shlex.join(["oracle", "fix", "MODEL", *options, "-o", "ship"])


def rewrite_text(tried: Workaround) -> str:
    return f"{tried.name} passes {tried.passed} of {tried.tried} failing cases tried"


def advice(finding: Finding, cause: Cause | None) -> list[str]:
    """Workarounds that were written down and not run."""
    texts = (finding.workaround, cause.workaround if cause else "")
    return list(dict.fromkeys(filter(None, texts)))


def inputs_text(case: CaseInfo) -> str:
    def shape(sizes: list[int], dynamic: list[int]) -> str:
        return ", ".join(
            f"{size}*" if axis in dynamic else str(size) for axis, size in enumerate(sizes)
        )

    text = "; ".join(
        f"{each.name}: {each.dtype}[{shape(each.shape, each.dynamic)}]"
        + (" constant" if each.constant else "")
        for each in case.inputs
    )
    return text + (" (* dynamic)" if any(each.dynamic for each in case.inputs) else "")


def params_text(case: CaseInfo) -> str:
    return ", ".join(f"{name}={value}" for name, value in case.params.items() if value is not None)


def condition_text(finding: Finding) -> str:
    failed, tried = finding.checked
    return finding.condition + (f" ({failed} of {tried} fresh cases like it fail)" if tried else "")


def workaround_lines(finding: Finding) -> list[str]:
    return [*map(rewrite_text, finding.workarounds), *advice(finding, None)]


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
        ("remedy", blocker.remedy and f"`oracle fix` mends it: {blocker.remedy}"),
        ("static", static[blocker.static_helps]),
        ("caution", "" if blocker.confirmed else doubt),
    ]
    return [(label, text) for label, text in fields if text]
