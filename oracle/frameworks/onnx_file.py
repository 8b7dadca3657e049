"""What an ONNX file declares about its external data, without reading that data."""

import math
import os
from collections.abc import Iterator
from typing import Any

from oracle.errors import UsageError

# The most that one protocol buffer can hold.
MOST_BYTES = 2**31 - 1


def without_data(path: str) -> Any:
    """Raise a usage error if the model is too large to be handed to a route, as one message."""
    import onnx

    size = os.path.getsize(path)
    if size <= MOST_BYTES:
        model = onnx.load(path, format="protobuf", load_external_data=False)
        size += sum(_bytes_of(each) for each in external_tensors(model))
    if size > MOST_BYTES:
        raise UsageError(
            f"{path} is {size / 2**30:.1f} GiB with its weights, and an ONNX file is checked only "
            "up to 2 GiB, the limit of a protocol buffer. Pass the model that it was exported from"
        )
    return model


def external_tensors(model: Any) -> list[Any]:
    return [part for _, part in parts(model) if is_external(part)]


def is_external(part: Any) -> bool:
    return part.DESCRIPTOR.name == "TensorProto" and part.data_location == part.EXTERNAL


def parts(message: Any, place: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Every message inside this one, with the names of the fields that lead to it."""
    if message.DESCRIPTOR.name in ("TensorProto", "ValueInfoProto"):
        # Neither holds a node or a tensor, and listing a tensor's fields would copy its data.
        return
    for field, value in message.ListFields():
        if field.message_type:
            for each in [value] if hasattr(value, "ListFields") else value:
                yield (*place, field.name), each
                yield from parts(each, (*place, field.name))


def _bytes_of(tensor: Any) -> int:
    from onnx import helper

    for entry in tensor.external_data:
        if entry.key == "length":
            return int(entry.value)
    return math.prod(tensor.dims) * helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
