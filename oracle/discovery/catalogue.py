"""Find specs: the built-in catalogue, and a project's own."""

import fnmatch
import importlib
import os
import re
import tokenize
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from oracle.discovery.sources import Source, specs_in, user_file
from oracle.errors import UsageError
from oracle.judge.exceptions import describe
from oracle.spec import Spec

PACKAGE = "oracle.cases"
BUILT_IN = Path(importlib.import_module(PACKAGE).__file__ or "").parent
IMPORTS_SPEC = re.compile(rb"from oracle(\.spec)? import (\*|\([^)]*Spec|.*Spec)|oracle\.Spec\b")
SKIPPED = (".*", "build", "dist", "node_modules", "site-packages", "__pycache__", "*.egg")


@dataclass(frozen=True)
class Entry:
    spec: Spec
    source: Source
    path: Path
    # The file as test ids show it.
    shown: str


def built_in() -> list[Entry]:
    return [entry for path in sorted(BUILT_IN.glob("*.py")) for entry in _built_in(path)]


def find(project: Path, paths: Sequence[Path] = (), patterns: Sequence[str] = ()) -> list[Entry]:
    """With no `paths`, the catalogue and the project's specs; otherwise those under `paths`."""
    catalogue = built_in()
    entries = {} if paths else {entry.spec: entry for entry in catalogue}
    for path in _candidates(paths or [project], project, patterns or ("test_*.py", "*_test.py")):
        if is_built_in(path):
            entries |= {entry.spec: entry for entry in _built_in(BUILT_IN / path.name)}
            continue
        for entry in _own(path, project):
            # A spec that a file imports from another is still one spec.
            same = [*catalogue, *entries.values()]
            if not any(_is_copy(entry.spec, other.spec) for other in same):
                entries[entry.spec] = entry
    _check_names(list({entry.spec: entry for entry in [*catalogue, *entries.values()]}.values()))
    return list(entries.values())


def is_built_in(path: Path, folder: str = "") -> bool:
    """Whether `path` is one of the catalogue's files, perhaps in a checkout of this project."""
    twin = BUILT_IN / folder / path.name
    return twin.is_file() and twin.read_bytes() == path.read_bytes()


def _built_in(path: Path) -> list[Entry]:
    source = Source(f"{PACKAGE}.{path.stem}")
    return [Entry(spec, source, path, f"cases/{path.name}") for spec in specs_in(source)]


def _own(path: Path, project: Path) -> list[Entry]:
    try:
        with tokenize.open(path) as file:
            source = user_file(path, file.read(), project)
        specs = specs_in(source)
    except Exception as error:
        raise UsageError(f"cannot load specs from {path}: {describe(error)}") from None
    except BaseException as error:
        # pytest.importorskip and pytest.skip raise an exception that is not an Exception.
        if type(error).__name__ != "Skipped":
            raise
        return []
    shown = Path(os.path.relpath(path, project)).as_posix()
    return [Entry(spec, source, path, shown) for spec in specs]


def _candidates(roots: Sequence[Path], project: Path, patterns: Sequence[str]) -> Iterator[Path]:
    for root in roots:
        if root.suffix == ".py" and root.is_file():
            yield root
        for folder, folders, files in os.walk(root):
            folders[:] = sorted(
                name
                for name in folders
                if not _matches(name, SKIPPED) and not Path(folder, name, "pyvenv.cfg").exists()
            )
            in_cases = "cases" in Path(folder).relative_to(root.parent).parts
            for name in sorted(files):
                path = Path(folder, name)
                if not _matches(name, ["[!._]*.py"] if in_cases else patterns):
                    continue
                # Other files are not imported: they may be slow, or broken for their own reasons.
                if path.is_relative_to(project / "cases") or IMPORTS_SPEC.search(path.read_bytes()):
                    yield path


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatch.fnmatch(name, pattern) for pattern in patterns)


def _is_copy(one: Spec, other: Spec) -> bool:
    return one is other or (one.name == other.name and one.origin == other.origin)


def _check_names(entries: Sequence[Entry]) -> None:
    owners: dict[str, Entry] = {}
    for entry in entries:
        for name in (entry.spec.name, *entry.spec.aliases):
            owner = owners.setdefault(name.lower(), entry)
            if owner is not entry:
                first = "the built-in catalogue" if not owner.source.path else owner.path
                raise UsageError(f"{entry.path}: {first} already has an op named {name!r}")
