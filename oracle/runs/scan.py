"""List a model's ops against the catalogue and its known causes. Nothing is converted."""

import dataclasses
import tempfile
from contextlib import chdir, closing, nullcontext
from pathlib import Path

from msgspec.structs import replace

from oracle.backends import BUILT_IN, backends
from oracle.core.model import Node
from oracle.discovery.catalogue import Entry
from oracle.discovery.names import specs_of
from oracle.errors import UsageError
from oracle.execute.piece_runner import LoadedModel
from oracle.execute.pool import Pool
from oracle.findings.match import Matcher
from oracle.frameworks.formats import framework_of
from oracle.report.scan_text import Forecast, Scan
from oracle.runs import check_routes, plan
from oracle.runs.check import Check, SourceFile
from oracle.worker import messages


def scan(check: Check, folder: str, warm: Pool | None = None) -> Scan:
    """Without backends, those that ship with the oracle and take such a model, installed or not."""
    wanted = [
        each
        for each in (
            plan.choose_backends(check.backends) if check.backends else backends().values()
        )
        if check.backends or each.name in BUILT_IN
    ]
    source, nodes = _nodes(check, folder, warm)
    precision = check.input_plan.precision
    asked = check_routes.Wanted(wanted, routes=check.routes)
    targets, _, left_out = check_routes.choose(source.targets, asked, source.description, precision)
    matcher = Matcher(framework_of(source.file), precision, check.project)
    result = Scan(nodes, notes=left_out if check.backends else [])
    result.uncovered = [node for node in nodes if not matcher.entry_of(node)]
    alike: dict[str, list[Node]] = {}
    for node in nodes:
        alike.setdefault(node.key, []).append(node)
    for target in targets:
        found: dict[str, Forecast] = {}
        for same in alike.values():
            for known in {
                k.of_cause.id: k for k in matcher.forecast(same[0], target.route.name)
            }.values():
                forecast = Forecast(known.of_cause, known.kind, known.route, [])
                found.setdefault(known.of_cause.id, forecast).nodes.extend(same)
        result.routes[target.name] = [*found.values()]
    return result


def ops_of(
    model: str, entries: list[Entry], here: Path, trust: bool
) -> tuple[list[str], list[str]]:
    """The names of the specs that cover a model's ops, and the ops that none covers."""
    with tempfile.TemporaryDirectory(prefix="oracle-") as folder, chdir(here):
        source, nodes = _nodes(Check(model, None, trust=trust), folder, None)
    found = {node.op: specs_of(node.op, framework_of(source.file), entries) for node in nodes}
    wanted = {each.spec.name for listed in found.values() for each in listed}
    if not wanted:
        raise UsageError(f"no spec covers an op of {model}: it has {', '.join(found) or 'none'}")
    return sorted(wanted), sorted(op for op in found if not found[op])


def _nodes(check: Check, folder: str, warm: Pool | None) -> tuple[SourceFile, list[Node]]:
    if check.is_converted:
        raise UsageError(f"{check.model} is a converted model: pass the one that it came from")
    with nullcontext(warm) if warm else closing(Pool({})) as pool:
        worker = LoadedModel(pool, [], folder, check.timeout)
        check = dataclasses.replace(
            check, routes=None, input_plan=replace(check.input_plan, probes="none")
        )
        source = check.source(worker)
        case = check.open(worker, source, "", [], judged=False).source.case
        graph = worker.request(messages.RecordValues(source.file, folder, case))
    return source, [each for each in graph.nodes if not each.computes_sizes]
