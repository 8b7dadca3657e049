"""Which real models call an op in a way that meets a condition."""

from functools import cache
from importlib.resources import files
from typing import Any

import msgspec

from oracle.core.conditions import Condition, holds, split, unspell


class Use(msgspec.Struct):
    """One way in which real models call an op."""

    models: list[str]
    # As the parameters and traits of the op's spec. `dynamic` is "batch" if it could be that.
    facts: dict[str, Any]


class RealUse(msgspec.Struct):
    """`cases/real_use.json`, which `benchmarks/real_use.py --record` writes."""

    # By source framework.
    models: dict[str, list[str]]
    # By source framework and spec.
    uses: dict[str, dict[str, list[Use]]]


@cache
def recorded() -> RealUse:
    return msgspec.json.decode((files("oracle.cases") / "real_use.json").read_bytes(), type=RealUse)


def models_meeting(source: str, op: str, condition: Condition, precision: str) -> set[str]:
    """A model counts if it would meet the condition with a dynamic batch, or in that precision."""
    found: set[str] = set()
    for use in recorded().uses.get(source, {}).get(op, ()):
        facts = {name: unspell(value) for name, value in use.facts.items()}
        facts["precision"] = precision
        # What a node does not tell is not guessed.
        told = [each for each in condition if all(split(name)[0] in facts for name in each)]
        if holds(told, facts) or holds(told, facts | {"dynamic": "static"}):
            found.update(use.models)
    return found
