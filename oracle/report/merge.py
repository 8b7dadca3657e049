"""Join the reports of shards."""

from collections.abc import Sequence

from oracle.errors import UsageError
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
            profile=first.profile,
            complete=not absent and all(part.complete for part in parts),
            started=min(part.started for part in parts),
            seconds=max(part.seconds for part in parts),
            notes=[f"Shard {index}/{count} is missing." for index in absent],
            missing=[name for part in parts for name in part.missing],
            changes=None if first.changes is None else list({repr(c): c for c in changes}.values()),
            cells=[],
        )
    )
    results = [result for shard in shards for result in shard.results()]
    for result in sorted(results, key=lambda each: each.cell.op):
        report.add(result)
    return report


def _check(parts: Sequence[Matrix]) -> None:
    runs = {(part.seed, part.profile, part.shard and part.shard[1]) for part in parts}
    if len(runs) > 1:
        found = "; ".join(sorted(f"seed {s}, {p}, {n or 'no'} shards" for s, p, n in runs))
        raise UsageError(f"these reports are not shards of one run: {found}")
    seen: set[str] = set()
    for name in (cell.name for part in parts for cell in part.cells):
        if name in seen:
            raise UsageError(f"the cell {name} is in more than one of these reports")
        seen.add(name)
