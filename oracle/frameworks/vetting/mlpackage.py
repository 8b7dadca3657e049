"""A Core ML package: the files that its manifest and its program point to."""

import json
import re
from pathlib import Path

from oracle.frameworks.vetting import Unsafe

# How a program names the file that holds a weight, as a folder beside it and a file in that.
WEIGHT_FILE = re.compile(rb"@model_path/([\x20-\x7e]*)")


def vet(path: str) -> None:
    package = Path(path).resolve()
    entries = json.loads((package / "Manifest.json").read_bytes())["itemInfoEntries"]
    places = [package / "Data" / each["path"] for each in entries.values()]
    for place in [*places, *package.rglob("*")]:
        _require_inside(package, place)
    for program in filter(Path.is_file, places):
        for name in {*WEIGHT_FILE.findall(program.read_bytes())}:
            _require_inside(package, program.parent / name.decode())


def _require_inside(package: Path, place: Path) -> None:
    if not place.resolve().is_relative_to(package):
        raise Unsafe(f"it points to {place.resolve()}, which is outside the package")
