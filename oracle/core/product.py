"""A product that is kept: what a route's first stages made of one graph, as files."""

from pathlib import Path

from msgspec import Struct

from oracle.core.placement import Placement
from oracle.core.verdict import Verdict


class ConversionDetails(Struct, kw_only=True, omit_defaults=True):
    """All that is known of a conversion, apart from its files."""

    failure: Verdict | None = None
    # What its stages left on their job.
    output_names: list[str] = []
    placements: list[Placement] = []
    emitted: str = ""
    # For each run, why the exported program does not claim to handle its sizes, if so.
    rejected: list[str] = []
    # For the canary's: those of the packages that made it, by module.
    versions: dict[str, str] = {}


class Product(ConversionDetails):
    # How many of the route's stages it has been through.
    count: int
    # By their paths within one folder. That of an empty folder ends in a slash. There are none if
    # one of those stages failed.
    files: dict[str, bytes] = {}

    def write_to(self, folder: Path) -> None:
        for name, data in self.files.items():
            (folder / name.rpartition("/")[0]).mkdir(parents=True, exist_ok=True)
            if not name.endswith("/"):
                (folder / name).write_bytes(data)


def files_in(folder: Path) -> dict[str, bytes]:
    """As a `Product` holds them."""
    found = {}
    for path in sorted(folder.rglob("*")):
        if path.is_file():
            found[f"{path.relative_to(folder)}"] = path.read_bytes()
        elif not any(path.iterdir()):
            found[f"{path.relative_to(folder)}/"] = b""
    return found
