"""Join the reports of shards."""

import itertools
from collections.abc import Sequence

from oracle.errors import UsageError
from oracle.report.changes import of_environment
from oracle.report.records import Matrix
from oracle.report.store import Report


def merge(shards: Sequence[Report]) -> Report:
    parts = [shard.matrix for shard in shards]
    _check(parts)
    first = parts[0]
    count = first.shard[1] if first.shard else 0
    absent = sorted(set(range(1, count + 1)) - {part.shard[0] for part in parts if part.shard})
    changes = [change for part in parts for change in part.changes or ()]
    report = Report(
        Matrix(
            seed=first.seed,
            plan=first.plan,
            profile=first.profile,
            complete=not absent and all(part.complete for part in parts),
            started=min(part.started for part in parts),
            seconds=max(part.seconds for part in parts),
            notes=[f"Shard {index}/{count} is missing." for index in absent],
            postponed=[name for part in parts for name in part.postponed],
            fail_on=first.fail_on,
            missing=[name for part in parts for name in part.missing],
            changes=None if first.changes is None else list({repr(c): c for c in changes}.values()),
            cells=[],
        )
    )
    if first.shard and not first.plan:
        report.matrix.notes.append(
            "These shards are from an earlier release, so their options could not be compared."
        )
    results = [result for shard in shards for result in shard.results()]
    for result in sorted(results, key=lambda each: each.cell.op):
        report.add(result)
    for shard in shards:
        report.histories |= shard.histories
    return report


def _check(parts: Sequence[Matrix]) -> None:
    runs = {(part.seed, part.profile, part.shard and part.shard[1]) for part in parts}
    if len(runs) > 1:
        found = "; ".join(sorted(f"seed {s}, {p}, {n or 'no'} shards" for s, p, n in runs))
        raise UsageError(f"these reports are not shards of one run: {found}")
    shards = [part for part in parts if part.shard]
    if len({part.plan for part in shards}) > 1:
        raise UsageError(
            "these reports are not shards of one run: their ops, routes or options differ. "
            "Run every shard with the same arguments."
        )
    for one, other in itertools.combinations(shards, 2):
        if one.shard == other.shard:
            raise UsageError("two of these reports are shard {}/{}".format(*one.shard or ()))
        for change in of_environment(one, other):
            if change.what == "version" and change.where not in ("python", "platform"):
                raise UsageError(
                    f"these reports are not shards of one run: {change.where} goes from "
                    f"{change.detail}. Run every shard with the same versions."
                )
    seen: set[str] = set()
    for name in (cell.name for part in parts for cell in part.cells):
        if name in seen:
            raise UsageError(f"the cell {name} is in more than one of these reports")
        seen.add(name)
