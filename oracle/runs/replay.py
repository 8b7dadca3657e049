"""Judge a pack on this machine's runtime. It needs no spec, no source framework and no exporter."""

import datetime
import importlib.util
import re
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing

from msgspec.structs import replace

from oracle.backends import routes
from oracle.core.case import Case
from oracle.core.cell import Cell, CellResult, Record
from oracle.core.host import this_cpu
from oracle.core.product import Product
from oracle.core.verdict import Reference, Verdict
from oracle.errors import UsageError
from oracle.execute.executor import Executor
from oracle.execute.pool import Pool
from oracle.findings.causes import assign_cause
from oracle.findings.describe import Described, finding_of
from oracle.findings.from_file import script_from
from oracle.judge.gate import gate_change
from oracle.judge.ordinary import data_dtype, why_edge
from oracle.judge.tally import tally, tally_ordinary
from oracle.progress import count
from oracle.report import changes
from oracle.report.pack_folder import Pack, reference_name
from oracle.report.records import Matrix
from oracle.report.store import Report
from oracle.route import Backend, needs_of

NOT_WORKED_OUT = "not worked out: a pack cannot vary its cases"


def replay(pack: Pack, backends: Sequence[Backend] | None, host: str, timeout: float) -> Report:
    """With no `backends`, all that the pack has. `host` names this machine in a merged report."""
    old, started = pack.report.matrix, time.monotonic()
    cells = _chosen(pack, backends)
    now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
    matrix = Matrix(seed=old.seed, profile=old.profile, complete=True, started=now, cells=[])
    matrix.replayed_on = re.sub(r"[^\w.]+", "-", host or this_cpu().cpu, flags=re.ASCII).strip("-")
    report, before = Report(matrix), {each.cell.name: each for each in pack.report.results()}
    with closing(Pool({})) as pool:
        for place, cell in enumerate(cells):
            count("replaying", place, len(cells))
            backend, route = routes()[cell.route]
            pool.canaries[route.name] = pack.product(route, pack.manifest.canaries[route.name])
            settings = pack.manifest.cells[cell.name].settings
            route = route.in_precision(cell.dtype)
            executor = Executor(pool, backend, route, timeout, overrides=settings)
            result = _CellReplay(pack, executor, before[cell.name]).result()
            report.add(pool.stamp(result, backend, route))
    matrix.notes.append(f"Replayed {len(cells)} of the pack's {len(old.cells)} cells.")
    matrix.changes = changes.of_environment(old, matrix)
    matrix.changes += [change for cell in matrix.cells for change in cell.changes]
    matrix.seconds = round(time.monotonic() - started, 1)
    return report


def _chosen(pack: Pack, backends: Sequence[Backend] | None) -> list[Cell]:
    cells = pack.report.matrix.cells
    names = [each.name for each in backends] if backends else [*{x.backend: 0 for x in cells}]
    if absent := [name for name in names if all(cell.backend != name for cell in cells)]:
        has = ", ".join(dict.fromkeys(cell.backend for cell in cells))
        raise UsageError(f"the pack has no cases for {', '.join(absent)}, only for {has}")
    cells = [cell for cell in cells if cell.backend in names]
    for name, dtype in dict.fromkeys((cell.route, cell.dtype) for cell in cells):
        if name not in routes():
            raise UsageError(f"the pack has the route {name}: install the plugin that offers it")
        route = routes()[name][1].in_precision(dtype)
        modules = {x.partition(".")[0] for x in needs_of(route.stages[route.kept_counts[-1] :])}
        if missing := sorted(each for each in modules if not importlib.util.find_spec(each)):
            raise UsageError(
                f"replaying {name} in {dtype} needs {', '.join(missing)}: install that, or choose "
                "other --backends"
            )
    return cells


class _CellReplay:
    def __init__(self, pack: Pack, executor: Executor, before: CellResult) -> None:
        self._pack, self._executor, self._before = pack, executor, before
        self._recorded = {each.case: each.outcome for each in before.records}
        # By case id: all that is known of it, from the last graph that holds it.
        self._judged: dict[str, tuple[Case, Reference, Verdict, Product | None]] = {}

    def result(self) -> CellResult:
        old, report = self._before.cell, self._pack.report
        self._run_graphs()
        cell = Cell(old.op, old.backend, old.route, old.shapes, old.dtype)
        cell.source, cell.aliases = old.source, old.aliases
        result = CellResult(cell, causes=[*self._before.causes])
        self._add_findings(result)
        verdicts = {name: each[2] for name, each in self._judged.items()}
        tally(cell, [*verdicts.values()])
        dtypes = [data_dtype(each[0]) for each in self._judged.values()]
        tally_ordinary(cell, [*verdicts.values()], dtypes)
        outcomes = [(self._recorded[name], each.outcome) for name, each in verdicts.items()]
        cell.changes = changes.case_changes(cell, outcomes, [])
        result.records = [Record(name, each.outcome) for name, each in verdicts.items()]
        needed = [*verdicts, *(each.case.id for each in cell.findings)]
        result.cases = {name: report.cases[name] for name in needed}
        return result

    def _run_graphs(self) -> None:
        pack, cell, route = self._pack, self._before.cell, self._executor.route
        for graph in pack.manifest.cells[cell.name].graphs:
            cases, product = [*map(pack.report.case, graph.cases)], pack.product(route, graph)
            names = (reference_name(cell.op, route, route.source_case(x).id) for x in cases)
            pairs = [*zip(cases, map(pack.reference, names), strict=True)]
            verdicts = self._executor.converted(product, pairs)
            for (case, reference), verdict in zip(pairs, verdicts, strict=True):
                verdict = replace(verdict, edge=why_edge(case, reference))
                self._judged[case.id] = case, reference, verdict, None if cases[1:] else product

    def _add_findings(self, result: CellResult) -> None:
        """Those of the pack that still show, and one for each other way in which cases fail."""
        before, new = self._before, defaultdict(list)
        failed = {name: each[2] for name, each in self._judged.items() if each[2].failed}
        same = {name: each for name, each in failed.items() if each.outcome == self._recorded[name]}
        for finding, script, beside in zip(
            before.cell.findings, before.scripts, before.beside, strict=True
        ):
            if finding.case.id in same or finding.case.id not in self._judged:
                result.cell.findings.append(replace(finding, gate="unchanged"))
                result.scripts.append(script)
                result.beside.append(beside)
        kinds = {each.kind for each in result.cell.findings}
        for name, verdict in failed.items():
            if name not in same or verdict.outcome not in kinds:
                is_worse = gate_change(self._recorded[name], verdict.outcome) == "regression"
                new[verdict.symptom, is_worse].append(self._judged[name])
        for (_, is_worse), group in new.items():
            case, reference, verdict, product = min(
                group, key=lambda each: (bool(each[2].edge), each[0].elements)
            )
            finding = finding_of(case, verdict, NOT_WORKED_OUT, "")
            finding.origin, finding.count = "replayed", len(group)
            finding.ordinary, finding.edge = not verdict.edge, verdict.edge
            finding.gate, finding.error_size = (
                "regression" if is_worse else "unchanged",
                verdict.error_size,
            )
            finding.dtypes = sorted({data_dtype(each[0]) for each in group})
            finding.ordinary_dtypes = sorted({data_dtype(x[0]) for x in group if not x[2].edge})
            described = Described(finding, case)
            if product:
                script_from(product, described, before.cell.op, self._executor, verdict, reference)
            result.causes.append(assign_cause(finding, result.cell, case.params, ()))
            described.add_to(result)
