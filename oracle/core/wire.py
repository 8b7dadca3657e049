"""Plain data and NumPy arrays as MessagePack. Unlike pickle, reading it runs no code.

What may be stored holds each array as a `.npy` file. A worker's messages hold its bare bytes,
since NumPy takes far longer to parse a file's header than to copy a small array.
"""

import io
from typing import Any

import msgspec
import numpy as np

from oracle.core.case import layout_of


def encode(value: Any) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=_as_file)


def decode(data: bytes | bytearray, kind: Any) -> Any:
    return msgspec.msgpack.decode(data, type=kind, dec_hook=_from_file)


def encode_message(value: Any) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=_as_bytes)


def decode_message(data: bytes | bytearray, kind: Any) -> Any:
    return msgspec.msgpack.decode(data, type=kind, dec_hook=_from_bytes)


def _as_file(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return _scalar(value)
    file = io.BytesIO()
    np.save(file, value, allow_pickle=False)
    return file.getvalue()


def _from_file(kind: type, value: bytes) -> np.ndarray:
    return np.load(io.BytesIO(value), allow_pickle=False)


def _as_bytes(value: Any) -> Any:
    if not isinstance(value, np.ndarray) or value.dtype.hasobject:
        return _scalar(value)
    # Exporters read an input's strides, so its order is kept.
    layout = layout_of(value)
    stored = value.transpose(layout) if layout else value
    return value.dtype.str, stored.shape, layout, stored.tobytes()


def _from_bytes(kind: type, value: list[Any]) -> np.ndarray:
    dtype, shape, layout, data = value
    # A copy, since an array over `bytes` is read-only.
    stored = np.frombuffer(data, dtype).copy().reshape(shape)
    return stored.transpose(np.argsort(layout)) if layout else stored


def _scalar(value: Any) -> Any:
    if not isinstance(value, np.generic):
        raise TypeError(f"{value!r} is not plain data")
    return value.item()
