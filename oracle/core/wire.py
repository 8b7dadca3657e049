"""Plain data and NumPy arrays as MessagePack. Unlike pickle, reading it runs no code."""

import io
from typing import Any

import msgspec
import numpy as np


def encode(value: Any) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=_encode_array)


def decode(data: bytes | bytearray, kind: Any) -> Any:
    return msgspec.msgpack.decode(data, type=kind, dec_hook=_decode_array)


def _encode_array(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, np.ndarray):
        raise TypeError(f"{value!r} is not plain data")
    file = io.BytesIO()
    np.save(file, value, allow_pickle=False)
    return file.getvalue()


def _decode_array(kind: type, value: bytes) -> np.ndarray:
    return np.load(io.BytesIO(value), allow_pickle=False)
