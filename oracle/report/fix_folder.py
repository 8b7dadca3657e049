"""The folder that `oracle fix` writes for one route. It replaces only its own files.

Only a verified result replaces a verified one. Any other goes to a folder beside it.
"""

import hashlib
from contextlib import suppress
from pathlib import Path

import msgspec

from oracle.backends import backends
from oracle.core.fix import FORMAT, RouteFix
from oracle.errors import UsageError
from oracle.frameworks.formats import formats
from oracle.report import fix_text
from oracle.report.folder import check_folder, replace_all, uninterrupted

RECORD, UNVERIFIED = "report.json", "UNVERIFIED"
# What may be written, so that a clash shows before the work and not after it.
USUAL = ("fix.py", "convert.py", "run.py", "source.diff", "report.txt", RECORD, UNVERIFIED)


def read(folder: Path) -> RouteFix | None:
    """None unless an earlier run has left its record there."""
    with suppress(OSError, msgspec.DecodeError):
        record = msgspec.json.decode((folder / RECORD).read_bytes(), type=RouteFix)
        if record.format > FORMAT:
            raise UsageError(f"{folder / RECORD} is of a newer format: upgrade pytest-op-oracle")
        return record
    return None


def check_ours(folder: Path, model: str) -> None:
    """Raise a usage error if a file of the user's is in the way of a result, verified or not."""
    _replaceable(folder, model)
    if _is_verified(folder):
        _replaceable(_beside(folder), model)


def write(
    folder: Path,
    result: RouteFix,
    source: Path | None,
    converted: Path | None,
    scripts: dict[str, str],
    model: str,
) -> Path:
    """Returns the folder that it wrote to.

    `converted` is the folder that holds the verified file. `model` is the user's input.
    """
    files: dict[str, bytes | Path] = {}
    if source:
        files[f"model{source.suffix.lower()}"] = source
        # Large weights are beside their model.
        files |= {each.name: each for each in source.parent.glob(f"model{source.suffix}.data")}
    files |= _files_in(converted) if converted else {UNVERIFIED: f"{result.problem}\n".encode()}
    files |= {name: text.encode() for name, text in scripts.items()}
    result.files = dict.fromkeys([*files, "report.txt"], "")
    files["report.txt"] = "".join(f"{line}\n" for line in fix_text.route_lines(result)).encode()
    result.files = {name: _digest(content) for name, content in files.items()}
    files[RECORD] = msgspec.json.format(msgspec.json.encode(result), indent=1) + b"\n"
    if not result.verified and _is_verified(folder):
        folder = _beside(folder)
    old = _replaceable(folder, model, tuple(files))
    replace_all(folder, files, old)
    _remove_empty_folders(folder, old)
    if result.verified:
        _remove_unverified(_beside(folder), model)
    return folder


def _beside(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.unverified")


def _is_verified(folder: Path) -> bool:
    record = read(folder)
    return record is not None and record.verified


def _ours(folder: Path, model: str) -> set[str]:
    """The files that an earlier run wrote, and that are unchanged."""
    record = read(folder)
    if record is None:
        return set()
    present = _files_in(folder)
    listed = present.keys() & record.files.keys()
    ours = {name for name in listed if record.files[name] == _digest(present[name])}
    if model:
        # The input may be an earlier result, and it is never changed.
        ours = {name for name in ours if present[name].resolve() != Path(model).resolve()}
    return ours | {RECORD}


def _replaceable(folder: Path, model: str, names: tuple[str, ...] = ()) -> set[str]:
    """Our own files. Raise a usage error if another has one of `names`, or a usual name."""
    check_folder(folder, "--output")
    ours = _ours(folder, model)
    suffixes = [suffix for each in backends().values() for suffix in each.suffixes]
    suffixes += [each.suffixes[0] for each in formats().values() if each.load]
    taken = {*USUAL, *(f"model{each}" for each in suffixes), *(Path(n).parts[0] for n in names)}
    for name in sorted(_files_in(folder).keys() - ours):
        if Path(name).parts[0] in taken:
            raise UsageError(
                f"--output: {folder / name} is the input or a file of your own, and would be "
                "replaced. Choose another folder, or move that file."
            )
    return ours


def _remove_unverified(folder: Path, model: str) -> None:
    if _is_verified(folder):
        # We never put a verified result there, so the user did.
        return
    ours = _ours(folder, model)
    # The verified result is in place, so a leftover that cannot be removed is no failure.
    with uninterrupted(), suppress(OSError):
        for name in ours:
            (folder / name).unlink()
        folder.rmdir()


def _remove_empty_folders(folder: Path, names: set[str]) -> None:
    """A package that is no longer there would leave its folders."""
    for parent in sorted({p for name in names for p in Path(name).parents[:-1]}, reverse=True):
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
