"""Probes at the values where a model decides something: thresholds, ties and missing values."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from oracle.frameworks.probing.probe import Probe
from oracle.frameworks.probing.value_probes import ValueProbes

# For a small model and for any other: the draws that are always kept, and the most that are tried.
DRAWS = {True: (24, 120), False: (2, 10)}


def at_thresholds(values: ValueProbes, found: Sequence[Probe]) -> Iterator[Probe]:
    """All inputs are drawn from their thresholds at once, since a decision may need several."""
    example, inputs = values.example, values.inputs
    has_marks = any(each.has_marks for each in inputs.values())
    if not (has_marks or (example.reading and example.reading.branches)):
        return
    kept, most = DRAWS[values.is_small]
    yield from (unmasked := [*_with_nothing_kept(values, found)])
    found = [*found, *unmasked]
    rng, seen = np.random.default_rng(0), outcomes_of(found)
    for _ in range(most):
        if not kept and all(len(each) > 1 for each in seen.values()):
            return
        drawn = {name: each.at_marks(rng) for name, each in inputs.items()}
        probe = values.prober.attempt(drawn, example)
        if probe is None:
            continue
        now = outcomes_of([*found, probe])
        if kept or now != seen:
            found, seen, kept = [*found, probe], now, max(kept - 1, 0)
            probe.labels = ["values at its thresholds"]
            yield probe


def _with_nothing_kept(values: ValueProbes, found: Sequence[Probe]) -> Iterator[Probe]:
    """A mask of zeros, if only that takes the other side of a branch."""
    example, before = values.example, unrun_branch(found)
    empty = {name: np.zeros_like(example.inputs[name]) for name in values.masks}
    probe = values.prober.attempt(example.inputs | empty, example) if before and empty else None
    if probe and unrun_branch([*found, probe]) != before:
        probe.labels = ["a mask of zeros"]
        yield probe


def outcomes_of(probes: Iterable[Probe]) -> dict[str, set[bool]]:
    """The ways in which each test and each branch went, in all of them."""
    found: dict[str, set[bool]] = {}
    for probe in probes:
        for node, outcomes in probe.reading.outcomes.items() if probe.reading else ():
            found[node] = found.get(node, set()) | outcomes
    return found


def unrun_branch(probes: Sequence[Probe]) -> str:
    """Names a side of a `cond` or an `If` that none of them took, if there is one."""
    outcomes = outcomes_of(probes)
    branches = {k: v for each in probes if each.reading for k, v in each.reading.branches.items()}
    for name, node in branches.items():
        for side in {True, False} - outcomes[name]:
            return (
                f"no input was found that takes the {str(side).lower()} branch of "
                f"{name}{node.at_line}. Pass one with --inputs"
            )
    return ""
