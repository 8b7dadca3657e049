"""The names by which people know the catalogue's ops."""

import tomllib
from functools import cache
from importlib.resources import files


@cache
def catalogue_names() -> dict[str, list[str]]:
    """Op -> names. Where ops share a name, the earlier op is the better match."""
    return tomllib.loads((files("oracle.cases") / "names.toml").read_text("utf-8"))
