"""An ONNX model: where its external data is, and its ops that load code."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from oracle.errors import UsageError
from oracle.frameworks.vetting import Unsafe

# ONNX Runtime's ops that call Python, or load what a provider has compiled.
LOADING = ("EPContext", "PythonOp", "PyOp")


def vet(path: str) -> None:
    import onnx

    # `onnx_ir` leaves some fields out, and a runtime may read any of them.
    for place, part in _parts(onnx.load(path, format="protobuf", load_external_data=False)):
        if place[-1] == "node" and part.op_type in LOADING:
            raise Unsafe(f"it has the op {part.op_type!r}, which loads code")
        if isinstance(part, onnx.TensorProto) and part.data_location == part.EXTERNAL:
            for entry in part.external_data:
                if entry.key == "location":
                    _require_beside(path, entry.value)
            if not _is_loaded_with_the_model(place):
                raise Unsafe(f"a runtime would look for its tensor {part.name!r} in another folder")


def _parts(message: Any, place: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Every message inside this one, with the names of the fields that lead to it."""
    if message.DESCRIPTOR.name in ("TensorProto", "ValueInfoProto"):
        # Neither holds a node or a tensor, and listing a tensor's fields would copy its data.
        return
    for field, value in message.ListFields():
        if field.message_type:
            for each in [value] if hasattr(value, "ListFields") else value:
                yield (*place, field.name), each
                yield from _parts(each, (*place, field.name))


def _require_beside(path: str, location: str) -> None:
    folder = Path(path).parent.resolve()
    if not (folder / location).resolve().is_relative_to(folder):
        # Not `Unsafe`, since `--trust` cannot help: the onnx package refuses such data too.
        raise UsageError(
            f"{path} was not loaded: its external data {location!r} is outside its folder. "
            "Save the model with its data beside it, as a file and not a link"
        )


def _is_loaded_with_the_model(place: tuple[str, ...]) -> bool:
    """`onnx.load` leaves some tensors out. A runtime looks for those in the current folder."""
    if "functions" in place and "initializer" in place:
        return False
    return not any(name.startswith(("sparse_", "training_", "attribute_proto")) for name in place)
