"""List a model's ops against the catalogue and its known causes. Nothing is converted."""

import tempfile
from contextlib import chdir
from pathlib import Path

from oracle.backends import BUILT_IN
from oracle.core.model import Node
from oracle.discovery.catalogue import Entry
from oracle.discovery.names import specs_of
from oracle.errors import UsageError
from oracle.execute.pool import Pool
from oracle.findings.match import Matcher
from oracle.frameworks.formats import format_of
from oracle.report.scan_text import Forecast, Scan
from oracle.runs import check_routes, plan
from oracle.runs.model_options import ModelOptions
from oracle.runs.source_file import SourceFile, source_of
from oracle.worker import messages


def scan(options: ModelOptions, folder: str, warm: Pool | None = None) -> Scan:
    """Without backends, those that ship with the oracle and take such a model, installed or not."""
    precision, named = options.input_plan.precision, options.backends
    asked = check_routes.Wanted(
        plan.choose_backends(named or ",".join(BUILT_IN)), (), options.routes
    )
    source, nodes = nodes_of(options, folder, warm)
    targets, _, left_out = check_routes.choose(source.targets, asked, source.description, precision)
    matcher = Matcher(format_of(source.file).framework, precision, options.project)
    result = Scan(nodes, notes=left_out if named else [])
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
        source, nodes = nodes_of(ModelOptions(model, None, trust=trust), folder, None)
    found = {
        node.op: specs_of(node.op, format_of(source.file).framework, entries) for node in nodes
    }
    wanted = {each.spec.name for listed in found.values() for each in listed}
    if not wanted:
        raise UsageError(f"no spec covers an op of {model}: it has {', '.join(found) or 'none'}")
    return sorted(wanted), sorted(op for op in found if not found[op])


def nodes_of(
    options: ModelOptions, folder: str, warm: Pool | None
) -> tuple[SourceFile, list[Node]]:
    if options.is_converted:
        raise UsageError(f"{options.model} is a converted model: pass the one that it came from")
    with source_of(options, check_routes.Wanted([]), folder, warm) as source:
        whole = source.worker.request(source.opening("inputs")).source
        graph = source.worker.request(messages.RecordValues(whole.file, folder, whole.case))
    return source, [each for each in graph.nodes if not each.computes_sizes]
