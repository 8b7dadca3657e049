"""The libraries that define a program's ops beyond torch's own, which each reader must import.

Scripts hold these functions too.
"""

import importlib
import os
import sys
import types
import zipfile
from typing import Any

# The entry of a `.pt2` that lists them: each as `import_library` takes it.
LIBRARIES = "oracle-libraries"


def import_library(name: str) -> types.ModuleType:
    """From "MODULE", "FOLDER:MODULE" or "FILE.py". It runs once: an op has one definition."""
    if not name.endswith(".py"):
        folder, _, name = name.rpartition(":")
        sys.path[:0] = [folder] if folder else []
        return importlib.import_module(name)
    for module in [*sys.modules.values()]:
        if type(module) is types.ModuleType and vars(module).get("__file__") == name:
            return module
    module = types.ModuleType("model_" + os.path.basename(name)[:-3].replace(".", "_"))
    sys.path.insert(0, os.path.dirname(name))
    # It stays in `sys.modules`, where torch looks up the module of a function that it traces.
    module.__file__, sys.modules[module.__name__] = name, module
    try:
        with open(name, "rb") as file:
            exec(compile(file.read(), name, "exec"), vars(module))
    except BaseException:
        del sys.modules[module.__name__]
        raise
    return module


def load_program(path: str, extra_files: dict[str, str] | None = None) -> Any:
    """`torch.export.load`, after the libraries of its ops."""
    import torch

    with zipfile.ZipFile(path) as archive:
        for entry in archive.namelist():
            if entry.endswith(f"/{LIBRARIES}"):
                for name in archive.read(entry).decode().splitlines():
                    import_library(name)
            elif entry.endswith(".json") and b"torch.ops.torchvision." in archive.read(entry):
                import_library("torchvision")
    return torch.export.load(path, extra_files=extra_files)


def load_script(path: str) -> Any:
    """`torch.jit.load`, after torchvision if its code calls that."""
    import torch

    with zipfile.ZipFile(path) as archive:
        code = (archive.read(entry) for entry in archive.namelist() if entry.endswith(".py"))
        if any(b"ops.torchvision." in each for each in code):
            import_library("torchvision")
    return torch.jit.load(path, map_location="cpu")
