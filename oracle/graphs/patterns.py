"""The graphs that generation starts from, which are in `cases/patterns/`."""

import functools
import tomllib
from importlib.resources import files

from oracle.graphs.graph import Graph
from oracle.graphs.reading import read_graph


@functools.cache
def patterns() -> dict[str, Graph]:
    """By their files and names, such as "products.matmul_add"."""
    folder = files("oracle.cases") / "patterns"
    return {
        f"{file.name.removesuffix('.toml')}.{name}": read_graph(text).tidied()
        for file in sorted(folder.iterdir(), key=lambda each: each.name)
        for name, text in tomllib.loads(file.read_text("utf-8")).items()
    }


@functools.cache
def rules() -> dict[str, dict[str, list[str]]]:
    """An optimiser's package -> one of its rules -> the patterns on which that rule fires."""
    return tomllib.loads((files("oracle.cases") / "rules.toml").read_text("utf-8"))
