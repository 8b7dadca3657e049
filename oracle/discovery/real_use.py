"""Which real models call an op in a way that meets a condition."""

from functools import cache
from importlib.resources import files
from typing import Any

import msgspec

from oracle.core.cell import Cell
from oracle.core.conditions import Condition, holds, split, unspell
from oracle.core.precision import DEFAULT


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
    # By route, spec and model: how that model's own nodes did, where they meet a known condition.
    outcomes: dict[str, dict[str, dict[str, str]]] = {}


@cache
def recorded() -> RealUse:
    return msgspec.json.decode((files("oracle.cases") / "real_use.json").read_bytes(), type=RealUse)


def models_meeting(source: str, op: str, condition: Condition, precision: str) -> set[str]:
    uses = recorded().uses.get(source, {}).get(op, ())
    return {name for use in uses if meets(use, condition, precision) for name in use.models}


def models_at_risk(cell: Cell, condition: Condition, kind: str) -> set[str]:
    """Those that meet it, less those whose nodes did not fail so: a condition may be too wide."""
    met = models_meeting(cell.source, cell.op, condition, cell.dtype)
    # The nodes ran in float32, which says nothing of a fault that only another precision has.
    if cell.dtype != DEFAULT and any("precision" in clause for clause in condition):
        return met
    outcomes = recorded().outcomes.get(cell.route, {}).get(cell.op, {})
    return {name for name in met if outcomes.get(name, kind) in (kind, "unverified")}


def meets(use: Use, condition: Condition, precision: str) -> bool:
    """Whether it would with fixed sizes or a dynamic batch, in that precision."""
    facts = {name: unspell(value) for name, value in use.facts.items()}
    facts["precision"] = precision
    # What a node does not tell is not guessed.
    told = [each for each in condition if all(split(name)[0] in facts for name in each)]
    return holds(told, facts) or holds(told, facts | {"dynamic": "static"})
