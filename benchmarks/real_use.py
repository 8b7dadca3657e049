"""Record how the benchmark's real models call each op, in `cases/real_use.json`.

    python benchmarks/real_use.py [--record] [--run]

It prints the recorded causes whose conditions they meet on a quick route, in float32.
`--record` reads the models first. Each node is kept as those parameters of its op's spec that it
tells. `--run` then runs a model's own nodes of an op on each route where they meet a condition,
and records how they do. Both need what `models.py` needs.
"""

import math
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import models
import msgspec

from oracle.backends import routes
from oracle.core.cell import Cell
from oracle.core.conditions import spell
from oracle.core.model import Dynamic, InputPlan
from oracle.core.verdict import SILENT
from oracle.discovery.real_use import RealUse, Use, models_at_risk, models_meeting, recorded
from oracle.errors import UsageError
from oracle.execute.pool import Pool
from oracle.findings.cutter import Cutter
from oracle.findings.known import Known
from oracle.findings.match import Matcher
from oracle.runs import check_routes
from oracle.runs.model_options import ModelOptions
from oracle.runs.open_model import OpenModel
from oracle.runs.scan import nodes_of
from oracle.runs.source_file import source_of
from oracle.worker import messages

FILE = Path(__file__).parents[1] / "cases/real_use.json"
SOURCES = {
    "torch": [*models.TORCH, *models.UNSEEN, *models.UNSEEN_VISION],
    "tf": [*models.KERAS, "keras_pools", "keras_masked_text", "keras_causal_conv"],
}


def uses_of(source: str) -> dict[str, list[Use]]:
    matcher = Matcher(source, "float32", None)
    users: dict[tuple[str, bytes], set[str]] = defaultdict(set)
    for name in SOURCES[source]:
        with tempfile.TemporaryDirectory() as folder:
            _, nodes = nodes_of(ModelOptions(f"{models.__file__}:{name}", None), folder, None)
        for node in {each.key: each for each in nodes}.values():
            # A converter drops a copy or an idle cast inside a model.
            if (entry := matcher.entry_of(node)) and entry.spec.name not in ("identity", "cast"):
                told = matcher.told_facts(node, source) | {"values": "normal"}
                facts = {x: spell(v) for x, v in told.items() if x != "precision"}
                # A dynamic batch reaches only a node that reads a computed tensor.
                has_batch = any(x.shape and not x.constant for x in node.tensors)
                facts["dynamic"] = "batch" if has_batch else "static"
                users[entry.spec.name, msgspec.json.encode(facts, order="sorted")].add(name)
        print(name, len(nodes), flush=True)
    uses: dict[str, list[Use]] = defaultdict(list)
    for (op, facts), names in sorted(users.items()):
        uses[op].append(Use(sorted(names), msgspec.json.decode(facts)))
    return uses


def save(found: RealUse) -> None:
    # A line for each use, so that a change can be read in a diff.
    FILE.write_bytes(msgspec.json.encode(found).replace(b'{"models":[', b'\n{"models":[') + b"\n")
    recorded.cache_clear()


def counted_findings() -> Iterator[tuple[Known, Cell]]:
    for known in Matcher("torch", "float32", None).known:
        backend, route = routes()[known.route]
        if route.tier == "quick" and known.precision == "float32":
            yield known, Cell(known.op, backend.name, route.name, "static", source=route.source)


def outcomes(name: str, ops: dict[str, set[str]], pool: Pool) -> Iterator[tuple[str, str, str]]:
    """For each route of `ops` and each of its specs, how the model's nodes of that spec do."""
    backends = ",".join(routes()[route][0].name for route in ops)
    plan = InputPlan(dynamic=[Dynamic("", 0)], probes="sizes")
    options = ModelOptions(f"{models.__file__}:{name}", backends, ",".join(ops), plan)
    wanted = options.wanted()
    with tempfile.TemporaryDirectory() as folder, source_of(options, wanted, folder, pool) as file:
        targets = check_routes.choose(file.targets, wanted, name, "float32").targets
        for check in OpenModel(options, file).open(targets):
            recording = messages.RecordValues(
                check.graph_files[0], folder, check.runner.source.case
            )
            cutter = Cutter(check.runner, recording, "", math.inf)
            # One node stands for those that differ only in their values.
            distinct = {cutter.nodes[place].key: place for place in cutter.places}.values()
            for op in sorted(ops[check.cell.route]):
                entries = {place: check.matcher.entry_of(cutter.nodes[place]) for place in distinct}
                places = [place for place, x in entries.items() if x and x.spec.name == op]
                if places:
                    verdict = cutter.run(places, exposed=True).verdict
                    print(
                        name, check.cell.route, op, verdict.outcome, verdict.signature, flush=True
                    )
                    yield check.cell.route, op, verdict.outcome


def all_outcomes() -> dict[str, dict[str, dict[str, str]]]:
    suspects: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for known, cell in counted_findings():
        for name in models_meeting(cell.source, cell.op, known.condition, cell.dtype):
            suspects[name][cell.route].add(cell.op)
    found: dict[str, dict[str, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
    pool = Pool({})
    for name, ops in sorted(suspects.items()):
        try:
            for route, op, outcome in outcomes(name, ops, pool):
                found[route][op][name] = outcome
        except UsageError as error:
            print(f"{name} was not run, and so still counts: {error}", flush=True)
    pool.close()
    return found


def print_causes() -> None:
    met: dict[str, set[str]] = defaultdict(set)
    kinds: dict[str, set[str]] = defaultdict(set)
    for known, cell in counted_findings():
        if names := models_at_risk(cell, known.condition, known.kind):
            met[known.of_cause.id] |= names
            kinds[known.of_cause.id].add(known.kind)
    counts = Counter[str]()
    for cause in sorted(met, key=lambda cause: -len(met[cause])):
        kind = "missing feature" if kinds[cause] == {"unsupported"} else "error"
        kind = "silently wrong" if kinds[cause] & {*SILENT} else kind
        counts[kind] += 1
        print(f"{len(met[cause]):>3} models  {kind:<16} {cause}")
    print(dict(counts))


if __name__ == "__main__":
    if "--record" in sys.argv:
        save(RealUse(SOURCES, {source: uses_of(source) for source in SOURCES}))
    if "--run" in sys.argv:
        save(msgspec.structs.replace(recorded(), outcomes=all_outcomes()))
    print_causes()
