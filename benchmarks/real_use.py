"""Record how the benchmark's real models call each op, in `cases/real_use.json`.

    python benchmarks/real_use.py [--record]

It prints the recorded causes whose conditions they meet on a quick route, in float32.
`--record` reads the models first, and needs what `models.py` needs. Each node is kept as those
parameters of its op's spec that it tells.
"""

import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import models
import msgspec

from oracle.backends import routes
from oracle.core.conditions import spell
from oracle.core.verdict import SILENT
from oracle.discovery.real_use import RealUse, Use, models_meeting
from oracle.findings.match import Matcher
from oracle.runs.model_options import ModelOptions
from oracle.runs.scan import nodes_of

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


def record() -> None:
    found = RealUse(SOURCES, {source: uses_of(source) for source in SOURCES})
    # A line for each use, so that a change can be read in a diff.
    FILE.write_bytes(msgspec.json.encode(found).replace(b'{"models":[', b'\n{"models":[') + b"\n")


def print_causes() -> None:
    met: dict[str, set[str]] = defaultdict(set)
    kinds: dict[str, set[str]] = defaultdict(set)
    for known in Matcher("torch", "float32", None).known:
        route = routes()[known.route][1]
        is_counted = route.tier == "quick" and known.precision == "float32"
        if is_counted and (
            names := models_meeting(route.source, known.op, known.condition, "float32")
        ):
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
        record()
    print_causes()
