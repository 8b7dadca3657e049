"""The zip archives that torch writes, and the pickles in them."""

import io
import os
import pickletools
import re
import zipfile
from typing import IO

from oracle.frameworks.vetting import Unsafe, require_plain

# What a pickle of tensors in plain containers calls. torch's `weights_only` allows these too.
TENSOR_GLOBALS = re.compile(
    r"collections OrderedDict"
    r"|(builtins|__builtin__) (set|complex)"
    r"|torch (Size|Tensor|device|[A-Za-z0-9]+Storage|bool|(b?float|u?int|complex)[0-9]\w*)"
    r"|torch\.storage UntypedStorage"
    r"|torch\._tensor _rebuild_from_type_v2"
    r"|torch\._utils _rebuild_(tensor_v2|tensor_v3|parameter|parameter_with_state)"
)
# The other ways in which a pickle can name a function.
HIDDEN_GLOBALS = {"STACK_GLOBAL", "INST", "EXT1", "EXT2", "EXT4"}
# The sizes of the last three records of a zip file: the zip64 end, its locator, and the end.
ZIP64_END, LOCATOR, END = 56, 20, 22


def entries_of(archive: zipfile.ZipFile, file: IO[bytes]) -> dict[str, zipfile.ZipInfo]:
    """By their names in lower case, since torch's reader ignores case.

    torch has a zip reader of its own. An archive that it might read in another way is refused.
    """
    listed = archive.infolist()
    entries = {each.orig_filename.lower(): each for each in listed}
    if (
        len(entries) != len(listed)
        or any("\0" in name or "\\" in name for name in entries)
        or min((each.header_offset for each in listed), default=0) != 0
        or not _has_one_directory(file)
    ):
        raise Unsafe("its zip archive is not laid out as torch writes one, so it may hide code")
    return entries


def vet_tensors(saved: bytes, place: str) -> None:
    """`saved` is what `torch.save` wrote. It may hold tensors, plain values and containers."""
    if not saved:
        return
    file = io.BytesIO(saved)
    if not zipfile.is_zipfile(file):
        raise Unsafe(f"{place} is a bare pickle, which can run code")
    with zipfile.ZipFile(file) as archive:
        for name, entry in entries_of(archive, file).items():
            if name.endswith("/data.pkl"):
                _vet_pickle(archive.read(entry), place)
            elif name.endswith("/constants.pkl"):
                raise Unsafe(f"{place} holds TorchScript code")


def _vet_pickle(pickled: bytes, place: str) -> None:
    for opcode, argument, _ in pickletools.genops(pickled):
        if opcode.name in HIDDEN_GLOBALS:
            raise Unsafe(f"{place} is a pickle that can call any function")
        if opcode.name == "GLOBAL" and not TENSOR_GLOBALS.fullmatch(str(argument)):
            called = str(argument).replace(" ", ".")
            raise Unsafe(f"{place} is a pickle that calls {called!r}")
        if isinstance(argument, str):
            # The keys of the sample inputs are written into the code of the guards.
            require_plain(argument)


def _has_one_directory(file: IO[bytes]) -> bool:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    start = file.read(8)
    file.seek(max(size - LOCATOR - END, 0))
    tail = file.read()
    locator, end = tail[:-END], tail[-END:]
    # torch tells a zip file from a bare pickle, and from a flatbuffer, by its first bytes.
    if not start.startswith(b"PK\3\4") or start.endswith(b"PTMF") or not end.startswith(b"PK\5\6"):
        return False
    if locator.startswith(b"PK\6\7"):
        return int.from_bytes(locator[8:16], "little") == size - END - LOCATOR - ZIP64_END
    return True
