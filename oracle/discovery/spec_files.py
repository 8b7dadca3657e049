"""The code that a spec is made of, for the keys of what is stored about it."""

import functools
import hashlib
import re
from pathlib import Path
from typing import NamedTuple

from oracle.discovery.catalogue import Entry

IMPORT = re.compile(r"^\s*(?:from\s+\S+\s+)?import\s+(?:\([^)]*\)|.*)", re.MULTILINE)


class SpecCode(NamedTuple):
    # Of its name, its file, and each file of its project that the import lines lead to.
    digest: str
    # The other modules that those may import.
    modules: list[str]


@functools.lru_cache(maxsize=1)
def code_of(entry: Entry) -> SpecCode:
    texts = _files(entry)
    imported = {name for text in texts.values() for name in _imported(text)}
    own = {name for path in texts for name in (path.stem, *path.parent.parts)}
    # The catalogue's specs declare what they import.
    modules = {*entry.spec.needs, *(imported - own if entry.source.path else ())}
    digest = hashlib.sha256(repr((entry.spec.name, sorted(texts.values()))).encode())
    return SpecCode(digest.hexdigest(), sorted(modules))


def _imported(text: str) -> set[str]:
    return {name for line in IMPORT.findall(text) for name in re.findall(r"\w+", line)}


def _files(entry: Entry) -> dict[Path, str]:
    texts: dict[Path, str] = {}
    waiting = {entry.path}
    while waiting:
        path = waiting.pop()
        texts[path] = path.read_text("utf-8", errors="backslashreplace")
        for name in _imported(texts[path]) - {"oracle"}:
            for root in (path.parent, *map(Path, entry.source.roots)):
                waiting |= {*root.glob(f"{name}.py"), *root.glob(f"{name}/**/*.py")} - texts.keys()
    return texts
