"""How cells are run."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from oracle.discovery.sources import Source
from oracle.execute.store import USUAL_LIMIT


class Profile(NamedTuple):
    tiers: tuple[str, ...]
    examples: int
    dtypes: tuple[str, ...] = ("float32",)
    fresh_seed: bool = False
    fast: bool = False


PROFILES = {
    "quick": Profile(("quick",), 16, fast=True),
    "nightly": Profile(("quick", "full"), 64, ("float32", "float16"), fresh_seed=True),
    "release": Profile(("quick", "full"), 64),
}


@dataclass(frozen=True)
class Options:
    seed: int = 0
    examples: int = PROFILES["quick"].examples
    # Whether fixed examples and known cases run too.
    replay: bool = True
    # Seconds for one case.
    timeout: float = 120.0
    # Seconds for explaining the new failures of one cell.
    explain: float = 120.0
    # The most cases in one graph.
    pack: int = 32
    # Whether a backend may trade its default settings for speed, until a case fails.
    fast: bool = False
    nan: bool = False
    # Seconds for the whole run.
    budget: float = math.inf
    # The folder of the result cache, if it is on.
    cache: Path | None = None
    # The most bytes in that folder, and in a report's store of products. 0 keeps nothing.
    store_limit: float = USUAL_LIMIT
    # Whether the library's rewrites and other routes are tried on each ordinary finding.
    workarounds: bool = True
    # The user's own files of rewrites.
    rewrites: tuple[Source, ...] = ()
    # backend -> the command that starts its Python
    commands: dict[str, list[str]] = field(default_factory=dict)
    # backend -> setting -> value
    settings: dict[str, dict[str, Any]] = field(default_factory=dict)
