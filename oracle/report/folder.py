"""A report's folder: which files in it are the oracle's, and replacing them all or none."""

import os
import re
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from oracle.errors import UsageError
from oracle.report.store import CASES, MATRIX, read_matrix

# Of a repro script, and of the files that go with it.
ENDINGS = (".py", ".md", ".npz", ".onnx", ".tflite", ".pt2", ".pt", ".pb")
LOG, LOG_HEADING = "oracle-check.log", b"What the frameworks printed during the check:\n"
# What every release has written into each file. A damaged report still has it.
MARKS = {
    "index.html": rb"<footer>Made by pytest-op-oracle",
    "matrix.md": rb"\A\W*# Op compatibility matrix\s+Profile ",
    MATRIX: rb'(?s)\A(?=.*"format":)(?=.*"seed":)(?=.*"profile":)',
    LOG: re.escape(LOG_HEADING),
    CASES: rb"(?s)\APK.{28}index\.json",
}


def check_folder(folder: Path, option: str) -> None:
    nearest = next(each for each in (folder, *folder.parents) if each.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise UsageError(f"{option}: {nearest} is not a folder that can be written to")


def check_writable(folder: Path, option: str) -> None:
    """Raise a usage error if a report cannot go to `folder`, or would replace a user's file."""
    check_folder(folder / "repro", option)
    for name, mark in MARKS.items():
        path = folder / name
        if os.path.lexists(path) and not (path.is_file() and re.search(mark, path.read_bytes())):
            raise UsageError(
                f"{option}: {path} was not written by the oracle, and the report would replace it. "
                "Choose another folder, or move that file."
            )


def own_repros(folder: Path) -> set[str]:
    """The files in `repro/` that belong to the report that is in `folder` now."""
    with suppress(UsageError):
        scripts = [each.repro for cell in read_matrix(folder).shown for each in cell.findings]
        return {f"repro/{Path(name).stem}{end}" for name in scripts if name for end in ENDINGS}
    return set()


def replace_all(folder: Path, files: Mapping[str, bytes | Path], stale: Iterable[str] = ()) -> None:
    """Every file is written in full before the first is replaced, so a full disk loses nothing.

    A path stands for a copy of that file. They are replaced in their order, and Ctrl-C leaves
    either all the old files or all the new ones.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".oracle-", dir=folder) as staging:
            staged = {name: Path(staging, str(place)) for place, name in enumerate(files)}
            for name, content in files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                if isinstance(content, Path):
                    shutil.copyfile(content, staged[name])
                else:
                    staged[name].write_bytes(content)
            with uninterrupted():
                for name, path in staged.items():
                    path.replace(folder / name)
                for name in set(stale) - files.keys():
                    (folder / name).unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(
            f"cannot write to {folder}: {error.strerror}. What was there is unchanged. "
            "Make room, or choose another folder."
        ) from None


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Ctrl-C, and a signal to end, take effect only after this block."""
    if threading.current_thread() is not threading.main_thread():
        # Only the main thread can set a handler, and only it gets a KeyboardInterrupt.
        yield
        return
    received: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, frame: received.append(number))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])
