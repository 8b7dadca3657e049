"""The entries of a `.pt2` archive, in today's layout and in that of torch 2.7."""

import json
import zipfile
from pathlib import Path
from typing import Any

from oracle.errors import UsageError
from oracle.frameworks.torch_export import NAMES
from oracle.frameworks.torch_libraries import LIBRARIES
from oracle.frameworks.vetting import Unsafe, require_plain
from oracle.frameworks.vetting.torch_archive import entries_of, vet_tensors
from oracle.frameworks.vetting.torch_program import vet_name, vet_program

PAYLOADS = ("data/weights/", "data/constants/")


def vet(path: str) -> None:
    require_archive(path)
    with Path(path).open("rb") as file, zipfile.ZipFile(file) as archive:
        for name, entry in entries_of(archive, file).items():
            # Today's layout has everything in one folder, of any name.
            inner = name.partition("/")[2]
            if name.endswith(f"/{LIBRARIES}"):
                raise Unsafe("it names libraries to import, which define its ops")
            if inner.startswith("data/aotinductor/"):
                raise Unsafe("it holds a library that AOTInductor compiled, which is native code")
            if inner.startswith("models/") or name == "serialized_exported_program.json":
                vet_program(json.loads(archive.read(entry)))
            elif inner.startswith("data/sample_inputs/") or _is_older_pickle(name, inner):
                vet_tensors(archive.read(entry), f"its entry {inner or name!r}")
            elif inner.startswith(PAYLOADS) and inner.endswith("_config.json"):
                _vet_payloads(json.loads(archive.read(entry))["config"])
            elif inner.endswith(NAMES):
                # Our own entry. These names become the parameters of the pieces that are cut.
                for each in archive.read(entry).decode().split():
                    vet_name(each)


def require_archive(path: str) -> None:
    if not zipfile.is_zipfile(path):
        raise UsageError(f"{path} is truncated, or was not written by torch.export.save")


def _is_older_pickle(name: str, inner: str) -> bool:
    if not inner:
        return name.startswith("serialized_")
    return inner.startswith(PAYLOADS) and inner.endswith(".pt")


def _vet_payloads(payloads: dict[str, Any]) -> None:
    """A plain tensor is stored as its bytes. Anything else is a pickle."""
    for name, payload in payloads.items():
        require_plain(name)
        if payload["use_pickle"] or not payload["path_name"].startswith(("weight_", "tensor_")):
            raise Unsafe(f"its weight or constant {name!r} is a pickled object, which can run code")
