"""A TorchScript archive. Its pickles cannot call Python, but its code can call any op."""

import re
import zipfile
from pathlib import Path

from oracle.errors import UsageError
from oracle.frameworks.vetting import Unsafe
from oracle.frameworks.vetting.torch_archive import entries_of

# The ops and classes, of torch and torchvision, that reach a file, a socket or a library.
# They count wherever they stand, since the code can give `torch` another name.
OUTSIDE = re.compile(r"\b(save|load_tensor|\w*(from|read|write)_file|\w*c10d\w*|dist_rpc|_nnapi)\b")
# As in "  save : List[int]", which only declares an attribute.
DECLARATION = re.compile(r"(?m)^  \w+ : ")
# How torch reads an attribute whose name is not an identifier, such as a layer's number.
PLAIN_GETATTR = re.compile(r"""\bgetattr\([\w.]+, "[^"'\\\n]*"\)""")


def vet(path: str) -> None:
    require_torchscript(path)
    with Path(path).open("rb") as file, zipfile.ZipFile(file) as archive:
        for name, entry in entries_of(archive, file).items():
            inner = name.partition("/")[2]
            if inner == "model.json":
                raise Unsafe("it has the layout of torch 1.2, whose code may be in any entry")
            if inner.endswith(".py"):
                _vet_code(archive.read(entry).decode(errors="replace"))


def require_torchscript(path: str) -> None:
    if not zipfile.is_zipfile(path):
        raise UsageError(f"{path} is truncated, or was not written by torch.jit.save")
    with zipfile.ZipFile(path) as archive:
        if not any(name.endswith("/constants.pkl") for name in archive.namelist()):
            raise UsageError(
                f"{path} was not written by torch.jit.save. For the weights that torch.save "
                "wrote, pass module:function, which loads them into the module"
            )


def _vet_code(code: str) -> None:
    if found := OUTSIDE.search(DECLARATION.sub("", code)):
        raise Unsafe(f"its code uses {found[0]!r}, which reaches outside the model")
    while PLAIN_GETATTR.search(code):
        code = PLAIN_GETATTR.sub("attribute", code)
    if re.search(r"\bgetattr\b", code):
        raise Unsafe("its code spells a name in a way that may hide an op")
