"""Join the reports of shards, and those of a pack's replays on other hosts."""

import itertools
from collections.abc import Sequence

from oracle.core.host import Host
from oracle.errors import UsageError
from oracle.report.changes import of_environment
from oracle.report.records import Matrix
from oracle.report.store import Report


def merge(shards: Sequence[Report]) -> Report:
    shards = sorted(shards, key=lambda each: bool(each.matrix.replayed_on))
    for shard in shards:
        _name_its_host(shard)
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
            seconds=sum(part.seconds for part in parts),
            notes=[f"Shard {index}/{count} is missing." for index in absent],
            postponed=[name for part in parts for name in part.postponed],
            fail_on=first.fail_on,
            settings=first.settings,
            hosts={name: host for part in parts for name, host in part.hosts.items()},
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
    for result in (each for each in results if each.cell.backend in report.matrix.hosts):
        result.host = Host()
    for result in sorted(results, key=lambda each: each.cell.op):
        report.add(result)
    for shard in shards:
        report.histories |= shard.histories
    return report


def _name_its_host(report: Report) -> None:
    """The cells of a replay get columns of their own, such as `torch.onnx.ort@mac`."""
    matrix, host = report.matrix, report.matrix.replayed_on
    if not host:
        return
    names = {cell.backend: f"{cell.backend}@{host}" for cell in matrix.cells}
    matrix.environment = {new: matrix.environment.get(old, {}) for old, new in names.items()}
    matrix.labels = {new: f"{matrix.labels.get(old, old)} on {host}" for old, new in names.items()}
    matrix.hosts = dict.fromkeys(names.values(), matrix.host)
    matrix.notes = [f"{host} is the host {matrix.host}."]
    for cell in matrix.cells:
        records = report.records.pop(cell.name, [])
        cell.backend, cell.route = names[cell.backend], f"{cell.route}@{host}"
        report.records[cell.name] = records
        for change in cell.changes:
            change.where = cell.name
    matrix.changes = [change for cell in matrix.cells for change in cell.changes]


def _check(parts: Sequence[Matrix]) -> None:
    own = [part for part in parts if not part.replayed_on]
    runs = {(part.seed, part.profile, part.shard and part.shard[1]) for part in own}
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
