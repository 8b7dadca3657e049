"""The result cache: whole cells, and the verdicts of single cases, as files in one folder."""

import functools
import hashlib
import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from oracle.core import wire
from oracle.core.cell import CellResult
from oracle.core.verdict import Verdict
from oracle.discovery.catalogue import Entry
from oracle.execute.case_runner import CaseRunner
from oracle.execute.executor import Executor

IMPORT = re.compile(r"^\s*(?:from\s+\S+\s+)?import\s+(?:\([^)]*\)|.*)", re.MULTILINE)


@dataclass
class Cache:
    """The part of the cache for one spec on one route, with today's settings and versions."""

    folder: Path
    key: str
    # Why a result could not be stored, if one could not.
    problem: str = ""

    def get(self, name: object, kind: Any) -> Any:
        """None if it is absent or damaged: it is then computed again."""
        with suppress(OSError, ValueError, msgspec.DecodeError):
            return wire.decode(self._path(name).read_bytes(), kind)

    def put(self, name: object, value: object) -> None:
        path = self._path(name)
        # Renamed into place, since the run may be killed, and others may share the folder.
        temporary = path.with_suffix(f".{os.getpid()}")
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            temporary.write_bytes(wire.encode(value))
            temporary.replace(path)
        except OSError as error:
            temporary.unlink(missing_ok=True)
            self.problem = f"The cache in {self.folder} cannot be written: {error.strerror}."

    def _path(self, name: object) -> Path:
        return (
            self.folder / f"{hashlib.sha256(repr((self.key, name)).encode()).hexdigest()}.msgpack"
        )


def cached(
    folder: Path,
    runner: CaseRunner,
    name: object,
    run: Callable[[], CellResult],
    is_complete: Callable[[], bool],
) -> CellResult:
    """The stored result of the cell `name`; or else `run()`, with its cases' stored verdicts."""
    cache = _open(folder, runner.references.entry, runner.executor)
    if isinstance(cache, str):
        result = run()
        result.notes.append(
            f"Routes that use {cache} are not cached: it is editable, or has no version."
        )
        return result
    if result := cache.get(name, CellResult):
        result.cell.cached = result.cell.cases
        return result
    stored = cache.get(runner.options.fast, dict[str, Verdict]) or {}
    runner.finished = dict(stored)
    result = run()
    # A hang, or a process that was killed, may be the machine's doing.
    lasting = {i: v for i, v in runner.finished.items() if "SIGKILL" not in v.signature}
    if not runner.executor.timeouts:
        cache.put(runner.options.fast, lasting)
        if len(lasting) == len(runner.finished) and is_complete():
            cache.put(name, result)
    result.notes += filter(None, [cache.problem])
    result.cell.cached = sum(record.case in stored for record in result.records)
    return result


def _open(folder: Path, entry: Entry, executor: Executor) -> Cache | str:
    """The cache for this spec and route, or the name of a package that rules caching out."""
    texts = _spec_files(entry)
    imported = {name for text in texts.values() for name in _imported(text)}
    own = {name for path in texts for name in (path.stem, *path.parent.parts)}
    route = executor.route
    identities = executor.pool.identify(
        executor.backend, route, sorted(imported - own) if entry.source.path else []
    )
    if unversioned := next((each.unversioned for each in identities if each.unversioned), ""):
        return unversioned
    digests = [each.digest for each in identities]
    return Cache(
        folder,
        repr((entry.spec.name, route.name, executor.overrides, sorted(texts.values()), digests)),
    )


def _imported(text: str) -> set[str]:
    return {name for line in IMPORT.findall(text) for name in re.findall(r"\w+", line)}


@functools.lru_cache(maxsize=1)
def _spec_files(entry: Entry) -> dict[Path, str]:
    """The spec's file, and each file of its project that the import lines lead to."""
    texts: dict[Path, str] = {}
    waiting = {entry.path}
    while waiting:
        path = waiting.pop()
        texts[path] = path.read_text("utf-8", errors="backslashreplace")
        for name in _imported(texts[path]) - {"oracle"}:
            for root in (path.parent, *map(Path, entry.source.roots)):
                waiting |= {*root.glob(f"{name}.py"), *root.glob(f"{name}/**/*.py")} - texts.keys()
    return texts
