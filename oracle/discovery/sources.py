"""Load specs from their source, in the same way in the pytest process and in a worker."""

import hashlib
import importlib
import linecache
import sys
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from msgspec import Struct

from oracle.spec import Spec

T = TypeVar("T")


class Source(Struct, frozen=True):
    """A module of the oracle's own, or a user's file. Its text travels, as the file may not."""

    module: str
    path: str = ""
    text: str = ""
    # Folders that the file may import from.
    roots: tuple[str, ...] = ()


_loaded: dict[Source, ModuleType] = {}


def user_file(path: Path, text: str, project: Path) -> Source:
    """As pytest would name it: a file in a package keeps its relative imports."""
    root = path.parent
    while (root / "__init__.py").is_file():
        root = root.parent
    package = path.parent.relative_to(root).parts
    unique = hashlib.sha256(str(path).encode()).hexdigest()[:8]
    module = ".".join([*package, f"{path.stem.replace('.', '_')}_{unique}"])
    return Source(module, str(path), text, (str(root), str(project)))


def specs_in(source: Source) -> list[Spec]:
    return defined_in(source, Spec)


def defined_in(source: Source, kind: type[T]) -> list[T]:
    """The objects of this kind that a module's names, or lists of them, refer to."""
    found: list[T] = []
    for value in list(vars(_load(source)).values()):
        items = value if isinstance(value, list | tuple) else [value]
        found += [item for item in items if isinstance(item, kind)]
    return list(dict.fromkeys(found))


def spec_in(source: Source, name: str) -> Spec:
    return next(spec for spec in specs_in(source) if spec.name == name)


def _load(source: Source) -> ModuleType:
    if not source.path:
        return importlib.import_module(source.module)
    if source not in _loaded:
        sys.path += [root for root in source.roots if root not in sys.path]
        module = sys.modules[source.module] = ModuleType(source.module)
        module.__file__ = source.path
        module.__package__ = source.module.rpartition(".")[0]
        lines = source.text.splitlines(keepends=True)
        linecache.cache[source.path] = (len(source.text), None, lines, source.path)
        exec(compile(source.text, source.path, "exec"), vars(module))
        _loaded[source] = module
    return _loaded[source]
