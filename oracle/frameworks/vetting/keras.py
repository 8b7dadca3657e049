"""A Keras model: the objects that its config names, and the links in its HDF5 files."""

import io
import json
import re
import zipfile
from typing import IO, Any

from oracle.errors import UsageError
from oracle.frameworks.vetting import Unsafe

# Where layers and their parts come from. The rest of Keras has functions that fetch or write files.
# From `keras.src`, Keras takes only classes that can be saved, and "builtins" is its own functions.
MODULES = re.compile(
    r"builtins|keras|keras\.(src|layers|models|ops|activations|initializers|regularizers"
    r"|constraints|losses|metrics|optimizers|dtype_policies|mixed_precision|quantizers|random)"
    r"(\.\w+)*"
)
LAMBDA = "it holds the Python code of a lambda, as in a Lambda layer"
CLASSES = {
    "__lambda__": LAMBDA,
    "TFSMLayer": "its TFSMLayer loads a SavedModel from another place",
    "TorchModuleWrapper": "its TorchModuleWrapper holds a pickled module",
}


def vet(path: str) -> None:
    if not path.lower().endswith(".keras"):
        _vet_hdf5(path)
        return
    if not zipfile.is_zipfile(path):
        raise UsageError(f"{path} is truncated, or was not written by Keras's model.save")
    with zipfile.ZipFile(path) as archive:
        _vet_model(archive.read("config.json"))
        for name in archive.namelist():
            if name.endswith(".h5"):
                _vet_hdf5(io.BytesIO(archive.read(name)))


def _vet_hdf5(source: str | IO[bytes]) -> None:
    import h5py

    def reaches_out(name: str, link: Any) -> str | None:
        if isinstance(link, h5py.ExternalLink):
            return name
        item = file[name] if isinstance(link, h5py.HardLink) else None
        is_elsewhere = isinstance(item, h5py.Dataset) and (item.external or item.is_virtual)
        return name if is_elsewhere else None

    with h5py.File(source, "r") as file:
        if name := file.visititems_links(reaches_out):
            raise Unsafe(f"its weight {name!r} is read from another file")
        if "model_config" in file.attrs:
            _vet_model(file.attrs["model_config"])


def _vet_model(text: str | bytes) -> None:
    config = json.loads(text)
    # The model is loaded without its loss and its optimiser.
    config.pop("compile_config", None)
    _vet_config(config)


def _vet_config(config: Any) -> None:
    if isinstance(config, list):
        for each in config:
            _vet_config(each)
    if not isinstance(config, dict):
        return
    if reason := CLASSES.get(str(config.get("class_name"))):
        raise Unsafe(reason)
    if "lambda" in (config.get("function_type"), config.get("output_shape_type")):
        # That is how Keras 2 stored one.
        raise Unsafe(LAMBDA)
    if isinstance(config.get("vocabulary"), str):
        raise Unsafe(f"a layer reads its vocabulary from the file {config['vocabulary']!r}")
    module = config.get("module")
    if "class_name" in config and module and not MODULES.fullmatch(str(module)):
        raise Unsafe(f"its config names code in the module {module!r}")
    _vet_config([*config.values()])
