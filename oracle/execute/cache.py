"""The result cache: whole cells, and the verdicts of single cases."""

from collections.abc import Callable

from oracle.core.cell import CellResult
from oracle.core.verdict import Verdict
from oracle.discovery.spec_files import code_of
from oracle.execute.case_runner import CaseRunner
from oracle.execute.store import Store


def cached(
    store: Store,
    runner: CaseRunner,
    name: object,
    run: Callable[[], CellResult],
    is_complete: Callable[[], bool],
) -> CellResult:
    """The stored result of the cell `name`; or else `run()`, with its cases' stored verdicts."""
    executor, code = runner.executor, code_of(runner.references.entry)
    pool, backend, route = executor.pool, executor.backend, executor.route
    identities = (
        pool.identify(backend, [*route.needs, *code.modules], backend.name, with_host=True),
        pool.identify(None, [*route.stages[0].needs, *code.modules], with_host=True),
    )
    if unversioned := next((each.unversioned for each in identities if each.unversioned), ""):
        result = run()
        result.notes.append(
            f"Routes that use {unversioned} are not cached: it is editable, or has no version."
        )
        return result
    adapter = executor.host.libraries["webgpu"] if route.device and route.device.is_gpu else []
    key = (code.digest, route.name, executor.overrides, [x.digest for x in identities], adapter)
    if result := store.get((key, name), CellResult):
        result.cell.cached = result.cell.cases
        return result
    stored = store.get((key, runner.options.fast), dict[str, Verdict]) or {}
    runner.finished = dict(stored)
    result = run()
    result.packs = None if stored else result.packs
    # A hang, or a process that was killed, may be the machine's doing.
    lasting = {i: v for i, v in runner.finished.items() if "SIGKILL" not in v.signature}
    if not executor.timeouts:
        store.put((key, runner.options.fast), lasting)
        if len(lasting) == len(runner.finished) and is_complete():
            store.put((key, name), result)
    result.notes += filter(None, [store.problem])
    result.cell.cached = sum(record.case in stored for record in result.records)
    return result
