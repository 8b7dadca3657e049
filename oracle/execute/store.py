"""Folders of entries, each under a digest of all that it was made from."""

import hashlib
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from oracle.core import wire

# A report's own store, within its folder.
PRODUCTS = "products"
# In bytes, for each folder.
USUAL_LIMIT = 10**9
# One entry may take this share of the limit. Once as much is written, the limit is enforced.
SHARE = 1 / 16
# Larger entries are mostly random floats, which are slow to compress and hardly shrink.
MOST_COMPRESSED = 2**20
ENTRY = re.compile(r"[0-9a-f]{64}\.msgpack")


@dataclass
class Store:
    # Each of these gets every entry that is made or used.
    folders: Sequence[Path]
    # These are only read, as a baseline's is.
    sources: Sequence[Path] = ()
    limit: float = USUAL_LIMIT
    # Why an entry could not be stored, if one could not.
    problem: str = ""
    # The names of the entries that this process has made.
    made: set[str] = field(default_factory=set)
    _unchecked_bytes: int = 0

    def get(self, key: object, kind: Any, only_new: bool = False) -> Any:
        """None if it is absent or damaged, so that it is made again."""
        name = _name(key)
        for folder in (*self.folders, *self.sources) if name in self.made or not only_new else ():
            with suppress(OSError, ValueError, TypeError, zlib.error, msgspec.DecodeError):
                data = (folder / name).read_bytes()
                # The checksum of zlib's format finds damage, and the name finds a mix-up.
                own, _, body = zlib.decompress(data).partition(b"\n")
                if own != name.encode():
                    continue
                value = wire.decode_message(body, kind)
                self._spread(name, data, folder)
                return value
        return None

    def put(self, key: object, value: object) -> None:
        data = wire.encode_message(value)
        if len(data) <= SHARE * self.limit:
            self.made.add(name := _name(key))
            self._spread(
                name, zlib.compress(f"{name}\n".encode() + data, int(len(data) <= MOST_COMPRESSED))
            )

    def take_in(self, other: Path) -> None:
        """Add the entries of another store's folder."""
        for entry in _entries(other):
            with suppress(OSError):
                self._spread(entry.name, Path(entry).read_bytes(), other)

    def trim(self) -> None:
        """Remove the entries that were used longest ago, until each folder is within the limit."""
        self._unchecked_bytes = 0
        for folder in self.folders:
            # Another process may be trimming too.
            with suppress(OSError):
                total = 0
                for entry in sorted(_entries(folder), key=lambda each: -each.stat().st_mtime):
                    # A small file takes a whole block.
                    total += max(entry.stat().st_size, 512 * entry.stat().st_blocks)
                    if total > self.limit:
                        Path(entry).unlink(missing_ok=True)

    def _spread(self, name: str, data: bytes, found_in: Path | None = None) -> None:
        for folder in self.folders:
            try:
                if folder == found_in:
                    os.utime(folder / name)
                else:
                    _write(folder / name, data)
                    self._unchecked_bytes += len(data)
            except OSError as error:
                self.problem = f"Nothing more can be kept in {folder}: {error.strerror}."
        if self._unchecked_bytes > SHARE * self.limit:
            self.trim()


def _name(key: object) -> str:
    return f"{hashlib.sha256(repr(key).encode()).hexdigest()}.msgpack"


def _entries(folder: Path) -> Iterator[os.DirEntry[str]]:
    """A folder may hold the user's files too."""
    with suppress(OSError), os.scandir(folder) as listed:
        yield from [each for each in listed if ENTRY.fullmatch(each.name)]


def _write(path: Path, data: bytes) -> None:
    with suppress(FileExistsError):
        path.parent.mkdir(parents=True)
        (path.parent / ".gitignore").write_text("*\n")
    # Renamed into place, since the run may be killed, and others may share the folder.
    temporary = path.with_suffix(f".{os.getpid()}")
    try:
        temporary.write_bytes(data)
        temporary.replace(path)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise
