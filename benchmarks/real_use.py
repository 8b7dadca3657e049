"""Record how the benchmark's real models call each op, in `cases/real_use.json`.

    python benchmarks/real_use.py

It needs what `models.py` needs. Each node is read as `oracle scan` reads it: as the parameters of
its op's spec, with the spec's simplest choice for what the node does not tell.
"""

import tempfile
from collections import defaultdict
from pathlib import Path

import models
import msgspec

from oracle.core.conditions import spell
from oracle.discovery.real_use import RealUse, Use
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
            if entry := matcher.entry_of(node):
                facts = {x: spell(v) for x, v in matcher.likely_facts(node, source).items()}
                users[entry.spec.name, msgspec.json.encode(facts, order="sorted")].add(name)
        print(name, len(nodes), flush=True)
    uses: dict[str, list[Use]] = defaultdict(list)
    for (op, facts), names in sorted(users.items()):
        uses[op].append(Use(sorted(names), msgspec.json.decode(facts)))
    return uses


if __name__ == "__main__":
    record = RealUse(SOURCES, {source: uses_of(source) for source in SOURCES})
    # A line for each use, so that a change can be read in a diff.
    FILE.write_bytes(msgspec.json.encode(record).replace(b'{"models":[', b'\n{"models":[') + b"\n")
