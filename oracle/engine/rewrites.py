"""A spec's rewrites: check that each says the same as the op, and see where it helps."""

import dataclasses
from collections.abc import Sequence

from oracle.backends import routes
from oracle.case import Case
from oracle.engine.trial import Trial
from oracle.errors import OracleError
from oracle.report.records import Workaround

# Failing cases on which a rewrite is tried. Rewrites tend to be large graphs.
TRIES = 3


def check_equivalent(trial: Trial, cases: Sequence[Case]) -> None:
    """In the source framework itself. One that differs is a fault of the spec."""
    backend, route = routes()[trial.route.source]
    eager = dataclasses.replace(_aside(trial), backend=backend, route=route)
    for name in trial.entry.spec.rewrites:
        covered = _covered(trial, name, cases)
        for case, verdict in zip(covered, eager.verdicts(covered, name), strict=True):
            if verdict.failed and not eager.verdict(case).failed:
                raise OracleError(
                    f"the rewrite {name!r} is not equivalent to the op in {route.name}: "
                    f"{verdict.message}\ncase: {case.params}"
                )


def workarounds(trial: Trial, failing: Sequence[Case]) -> list[Workaround]:
    found = []
    for name in trial.entry.spec.rewrites:
        distinct = list({case.id: case for case in _covered(trial, name, failing)}.values())
        # The first case is the minimal one, and the last is the largest.
        if cases := distinct[-1:] if trial.options.hurry else distinct[:TRIES]:
            verdicts = _aside(trial).verdicts(cases, name)
            passed = sum(verdict.outcome == "pass" for verdict in verdicts)
            found.append(Workaround(name, len(cases), passed))
    return found


def _aside(trial: Trial) -> Trial:
    """The op's failures say nothing of a rewrite, and the cell names only its own references."""
    return dataclasses.replace(trial, spoils=lambda case: False, references=set())


def _covered(trial: Trial, rewrite: str, cases: Sequence[Case]) -> list[Case]:
    return [case for case in cases if trial.space.covers(case.params, rewrite)]
