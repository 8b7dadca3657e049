"""The code that a spec is made of, for the keys of what is stored about it."""

import ast
import functools
import hashlib
import re
from pathlib import Path
from typing import NamedTuple

from oracle.discovery.catalogue import Entry

IMPORT = re.compile(r"^\s*(?:from\s+\S+\s+)?import\s+(?:\([^)]*\)|.*)", re.MULTILINE)
# A spec that imports only these and its project's files, and has none of those names, computes
# the same for as long as its code and its packages stay the same.
PURE_MODULES = {
    *("oracle", "pytest", "numpy", "torch", "tensorflow", "keras", "tvm", "coremltools"),
    *("__future__", "collections", "dataclasses", "enum", "functools", "itertools", "math"),
    *("operator", "typing"),
}
READING = re.compile(r"open|^read|load|fromfile|from_file|genfromtxt|memmap|environ|^hub$|^io$")
RUNNING_TEXT = ("eval", "exec", "__import__")


class SpecCode(NamedTuple):
    # Of its name, its file, and each file of its project that the import lines lead to.
    digest: str
    # The other modules that those may import.
    modules: list[str]
    # Whether it may read something that no digest holds, such as a file of data or a variable.
    reads_outside: bool


@functools.lru_cache(maxsize=1)
def code_of(entry: Entry) -> SpecCode:
    texts = _files(entry)
    imported = {name for text in texts.values() for name in _imported(text)}
    own = {name for path in texts for name in (path.stem, *path.parent.parts)}
    # The catalogue's specs declare what they import.
    modules = {*entry.spec.needs, *(imported - own if entry.source.path else ())}
    digest = hashlib.sha256(repr((entry.spec.name, sorted(texts.values()))).encode())
    reads = bool(entry.source.path) and any(_reads_outside(each, own) for each in texts.values())
    return SpecCode(digest.hexdigest(), sorted(modules), reads)


def _reads_outside(text: str, own: set[str]) -> bool:
    try:
        nodes = [*ast.walk(ast.parse(text.removeprefix("\ufeff")))]
    except (SyntaxError, ValueError):
        return True
    modules = [x.name for node in nodes if isinstance(node, ast.Import) for x in node.names]
    modules += [x.module or "" for x in nodes if isinstance(x, ast.ImportFrom) and not x.level]
    names = {each.id for each in nodes if isinstance(each, ast.Name)}
    words = names | {each.attr for each in nodes if isinstance(each, ast.Attribute)}
    is_pure = {each.partition(".")[0] for each in modules} <= PURE_MODULES | own
    return not is_pure or any(map(READING.search, words)) or not names.isdisjoint(RUNNING_TEXT)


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
