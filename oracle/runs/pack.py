"""Make a pack of a report: its cases as converted files, which only the runtime is needed for."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from oracle.backends import routes
from oracle.core import wire
from oracle.core.case import Case
from oracle.core.cell import CellResult, Record
from oracle.core.product import Product
from oracle.core.verdict import Verdict
from oracle.errors import UsageError
from oracle.execute.assess import unjudgeable
from oracle.execute.case_runner import CaseRunner
from oracle.execute.process import STARTUP_SECONDS, answered
from oracle.progress import count
from oracle.report.folder import check_folder
from oracle.report.pack_folder import Pack, PackedCell, reference_name
from oracle.report.store import Report
from oracle.report.write import write
from oracle.runs import plan
from oracle.runs.gate import outcome_now, run_as_before
from oracle.runs.plan import Task
from oracle.runs.stored_cells import StoredCells
from oracle.stages.onnx_files import ONNX_FILE
from oracle.worker import messages

Graphs = Iterator[tuple[list[Case], Product]]


def pack(cells: StoredCells, output: Path, alone: bool) -> Pack:
    """With `alone`, no two cases share a file. Nothing is at `output` until all of it is."""
    check_folder(output, "--output")
    if output.exists() and any(output.iterdir()):
        raise UsageError(f"--output: {output} is not empty. Remove it, or choose another folder")
    tasks = [task for task in cells.tasks if task.route.kept_counts]
    others = ", ".join(dict.fromkeys(x.route.name for x in cells.tasks if x not in tasks))
    notes = [f"Left out, since no converted file is kept there: {others}."] if others else []
    if not tasks:
        raise UsageError(f"nothing can be packed. {notes[0]}")
    plan.require_installed({task.route.name for task in tasks}, ())
    matrix = replace(cells.report.matrix, cells=[], earlier=[], causes=[], history=[])
    matrix = replace(matrix, notes=[*cells.notes, *notes], missing=[], postponed=[], changes=None)
    matrix.complete, matrix.shard, matrix.environment = True, None, {}
    results = {each.cell.name: each for each in cells.report.results()}
    output.parent.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix=".oracle-", dir=output.parent) as staging,
        cells.store() as store,
        cells.engine(store) as engine,
    ):
        made = Pack(Path(staging, "pack"), Report(matrix))
        for place, task in enumerate(tasks):
            count("packing", place, len(tasks))
            _add_cell(
                made, _CellPacker(cells, task, engine.runner(task), alone), results[task.name]
            )
        if not matrix.cells:
            raise UsageError(f"nothing can be packed. {' '.join(matrix.notes)}")
        write(made.report, made.folder)
        made.write_index()
        made.folder = made.folder.replace(output)
    return made


def _add_cell(made: Pack, packer: "_CellPacker", result: CellResult) -> None:
    task, runner, graphs = packer.task, packer.runner, []
    for cases, product in packer.graphs():
        name = f"test_{task.entry.spec.name}_{cases[0].id}{'_and_others' if cases[1:] else ''}"
        graphs.append(
            made.add(task.route, f"{task.route.name}/{name}", [case.id for case in cases], product)
        )
        for case in cases:
            name = reference_name(task.entry.spec.name, task.route, task.route.source_case(case).id)
            made.references[name] = wire.encode(runner.reference(case))
    outcomes, packed = packer.cells.outcomes(task), {x for graph in graphs for x in graph.cases}
    if left := len(outcomes.keys() - packed):
        made.report.matrix.notes.append(f"Left out: {left} cases of {task.name}, with no file.")
    if not any(each.files or (each.failure and each.failure.failed) for each in graphs):
        return
    made.manifest.cells[task.name] = PackedCell(graphs, runner.executor.settings)
    if task.route.name not in made.manifest.canaries:
        runner.executor.pool.described(task.backend, task.route)
        canary, base = runner.executor.pool.canaries[task.route.name], routes()[task.route.name][1]
        made.manifest.canaries[task.route.name] = made.add(
            base, f"canaries/{base.name}", [], canary
        )
    # The spec or a package may have changed since, and a replay is held to what these files do.
    case_of = packer.cells.report.case
    now = {x: outcome_now(runner, case_of(x), each) for x, each in outcomes.items() if x in packed}
    if changed := sum(now[name] != outcomes[name] for name in now):
        made.report.matrix.notes.append(
            f"{changed} cases of {task.name} now have another verdict than in the report. The pack "
            "has today's."
        )
    result.records = [*map(Record, now, now.values())]
    result.cases = {name: packer.cells.report.cases[name] for name in {*outcomes, *packed}}
    result.packs, result.notes = None, []
    result.cell.changes = []
    made.report.add(result)


class _CellPacker:
    def __init__(self, cells: StoredCells, task: Task, runner: CaseRunner, alone: bool) -> None:
        self.cells, self.task, self.runner, self._alone = cells, task, runner, alone

    def graphs(self) -> Graphs:
        """A case that was converted by itself keeps that file, since it may have a finding."""
        runner, ids = self.runner, [*self.cells.outcomes(self.task)]
        if any(map(callable, runner.executor.settings.values())):
            return
        cases = {
            case.id: case for case in run_as_before(self.cells.report, self.task.name, runner, ids)
        }
        waiting = dict(cases)
        for ids in runner.packs:
            for own, product in self._of_several([*map(cases.__getitem__, ids)]):
                yield own, product
                for case in own:
                    if not self._product([case]):
                        waiting.pop(case.id, None)
        for case in waiting.values():
            if single := self._of_one(case):
                yield [case], single

    def _of_several(self, cases: list[Case]) -> Graphs:
        product = self._product(cases)
        if product and self._is_onnx:
            for case, part in zip(cases, self._as_onnx_tests(cases, product), strict=True):
                if part.files and not self._product([case]):
                    yield [case], part
        elif product and not self._alone:
            yield cases, product

    def _of_one(self, case: Case) -> Product | None:
        route = self.task.route
        if reason := unjudgeable(route, case, self.runner.reference(case)):
            return Product(route.kept_counts[-1], failure=Verdict("unverified", message=reason))
        verdict = self.runner.verdict(case, alone=not self._product([case]))
        if product := self._product([case]):
            return self._as_onnx_tests([case], product)[0] if self._is_onnx else product
        converting = [stage.name for stage in route.stages[: route.kept_counts[-1]]]
        failed = verdict.failed and verdict.stage in converting
        return Product(route.kept_counts[-1], failure=verdict) if failed else None

    def _product(self, cases: list[Case]) -> Product | None:
        """None too if the conversion failed."""
        product = self.runner.product(cases, self.task.route.kept_counts[-1])
        return product if product and product.files else None

    @property
    def _is_onnx(self) -> bool:
        route = self.task.route
        return route.stages[route.kept_counts[-1] - 1].kept is ONNX_FILE

    def _as_onnx_tests(self, cases: list[Case], product: Product) -> list[Product]:
        references = self.runner.references.of(self.task.route, cases)
        request = messages.SplitOnnx(product.files[ONNX_FILE.file], cases, references)
        fork = self.runner.executor.pool.rewriter("onnx")
        folders = answered(fork.request(request, STARTUP_SECONDS)).folders
        return [replace(product, files=files) for files in folders]
