"""Start a repro at the stage at fault, so that whoever mends a kernel needs no exporter."""

from dataclasses import replace
from pathlib import Path

from oracle.core.finding import Finding
from oracle.core.product import Product
from oracle.core.verdict import GUARDED, Reference, Verdict
from oracle.execute.case_runner import CaseRunner
from oracle.execute.executor import Executor
from oracle.findings.describe import Described
from oracle.findings.script import Script
from oracle.route import Backend, Route


def start_at_the_fault(described: Described, runner: CaseRunner) -> None:
    """The script stays as it is unless a single file holds all that came before that stage."""
    finding, case, executor = described.finding, described.case, runner.executor
    count = passed_before(finding, executor.backend, executor.route)
    if count and finding.signature != GUARDED and (product := runner.product([case], count)):
        verdict, reference = runner.verdict(case, alone=True), runner.reference(case)
        script_from(product, described, runner.spec.name, executor, verdict, reference)


def script_from(
    product: Product,
    described: Described,
    op: str,
    executor: Executor,
    verdict: Verdict,
    reference: Reference,
) -> None:
    """Give it a script that starts from the product, if that is a single file."""
    if len(product.files) != 1:
        return
    route, case, ((name, data),) = executor.route, described.case, product.files.items()
    *later, last = route.stages[product.count :]
    # A runtime's shortest call may fail on an empty tensor, for a reason of its own.
    has_values = all(each.value.size for run in reference.runs for each in run) and not case.empty
    last = replace(last, run=last.plainly) if last.plainly and has_values else last
    title = f"{op} on {route.name}"
    script = Script(title, executor, route.source_case(case), verdict, lambda: reference)
    described.script = script.of_product(product.count, [*later, last])
    described.finding.model = Path(name).suffix
    described.beside[described.finding.model] = data


def passed_before(finding: Finding, backend: Backend, route: Route) -> int:
    """How many stages made the last product that is kept before the fault. 0 if there is none."""
    own = [
        (place, stage)
        for place, stage in enumerate(route.stages)
        # The first only wraps the spec's call.
        if place and finding.component == (stage.component or backend.module)
    ]
    # One package may both quantise and run, and its runtime has an optimiser.
    parts = ("kernel", "optimiser") if finding.part == "optimiser" else (finding.part,)
    places = [place for place, stage in own if stage.part in parts] or [place for place, _ in own]
    return max((count for count in route.kept_counts if places and count <= places[0]), default=0)
