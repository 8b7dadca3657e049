"""The folder that `oracle fix` writes for one route. It replaces only its own files."""

import hashlib
from contextlib import suppress
from pathlib import Path

import msgspec

from oracle.core.fix import FORMAT, RouteFix
from oracle.errors import UsageError
from oracle.report import fix_text
from oracle.report.folder import check_folder, replace_all

RECORD, UNVERIFIED = "report.json", "UNVERIFIED"
# What may be written, so that a clash shows before the work and not after it.
USUAL = ("fix.py", "convert.py", "report.txt", RECORD, UNVERIFIED)
SUFFIXES = (
    *(".pt2", ".pt", ".pb", ".onnx", ".so", ".mlpackage", ".mlmodel", ".tflite"),
    *(".vmfb", ".xml", ".bin", ".pte", ".aimodel"),
)


def read(folder: Path) -> RouteFix | None:
    """None unless an earlier run has left its record there."""
    with suppress(OSError, msgspec.DecodeError):
        record = msgspec.json.decode((folder / RECORD).read_bytes(), type=RouteFix)
        if record.format > FORMAT:
            raise UsageError(f"{folder / RECORD} is of a newer format: upgrade pytest-op-oracle")
        return record
    return None


def check_ours(folder: Path, model: str, names: tuple[str, ...] = ()) -> set[str]:
    """Raise a usage error if a file of the user's is in the way. Returns those that are ours."""
    check_folder(folder, "--output")
    record, present = read(folder), _files_in(folder)
    written = record.files if record else {}
    ours = {name for name in present if name in written and written[name] == _digest(present[name])}
    ours |= {RECORD} if record else set()
    # The input may be an earlier result, and it is never changed.
    ours -= {
        name for name, path in present.items() if model and path.resolve() == Path(model).resolve()
    }
    taken = {*USUAL, *(f"model{each}" for each in SUFFIXES), *(Path(n).parts[0] for n in names)}
    for name in sorted(present.keys() - ours):
        if Path(name).parts[0] in taken:
            raise UsageError(
                f"--output: {folder / name} is the input or a file of your own, and would be "
                "replaced. Choose another folder, or move that file."
            )
    return ours


def write(
    folder: Path,
    result: RouteFix,
    source: Path,
    converted: Path | None,
    scripts: dict[str, str],
    model: str,
) -> None:
    """`converted` is the folder that holds the verified file. `model` is the user's input."""
    files: dict[str, bytes | Path] = {f"model{source.suffix.lower()}": source}
    files |= _files_in(converted) if converted else {UNVERIFIED: f"{result.problem}\n".encode()}
    files |= {name: text.encode() for name, text in scripts.items()}
    result.files = dict.fromkeys([*files, "report.txt"], "")
    files["report.txt"] = "".join(f"{line}\n" for line in fix_text.route_lines(result)).encode()
    result.files = {name: _digest(content) for name, content in files.items()}
    files[RECORD] = msgspec.json.format(msgspec.json.encode(result), indent=1) + b"\n"
    old = check_ours(folder, model, tuple(files))
    replace_all(folder, files, old)
    for parent in sorted({p for name in old for p in Path(name).parents[:-1]}, reverse=True):
        # A package that is no longer there would leave its empty folders.
        with suppress(OSError):
            (folder / parent).rmdir()


def _files_in(folder: Path) -> dict[str, Path]:
    found = (each for each in folder.rglob("*") if each.is_symlink() or not each.is_dir())
    return {each.relative_to(folder).as_posix(): each for each in found}


def _digest(content: bytes | Path) -> str:
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest()
    if not content.exists():
        return ""
    with content.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
