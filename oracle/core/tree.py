"""Nested results as flat lists of (path, leaf)."""

from collections.abc import Iterator, Mapping
from typing import Any


def leaves(tree: Any, source: str, path: str = "") -> Iterator[tuple[str, Any]]:
    """In the order in which the source's exporters flatten: TensorFlow sorts a dict's keys."""
    if isinstance(tree, Mapping):
        for key in sorted(tree) if source == "tf" else tree:
            yield from leaves(tree[key], source, f"{path}[{key!r}]")
    elif isinstance(tree, list | tuple):
        for index, item in enumerate(tree):
            yield from leaves(item, source, f"{path}[{index}]")
    elif tree is not None:
        yield path, tree
