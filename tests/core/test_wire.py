import numpy as np
import pytest

from oracle.core import wire

TABLE = np.arange(12).reshape(3, 4)
ARRAYS = {
    "scalar": np.array(-0.0, "float16"),
    "empty": np.zeros((2, 0, 3), "int64"),
    "bool": TABLE > 4,
    "nan": np.array([np.nan, np.inf]),
    "transposed": TABLE.T,
    "sliced": TABLE[::-1, ::2],
    "broadcast": np.broadcast_to(np.float32(2), (2, 3)),
    "big-endian": TABLE.astype(">i4"),
    "text": np.array(["a", "bcd"]),
}


@pytest.mark.parametrize("array", ARRAYS.values(), ids=ARRAYS)
def test_an_array_reaches_a_worker_as_it_would_come_from_a_file(array):
    sent = wire.decode_message(wire.encode_message(array), np.ndarray)
    stored = wire.decode(wire.encode(array), np.ndarray)
    assert (sent.dtype, sent.shape, sent.tobytes()) == (array.dtype, array.shape, array.tobytes())
    assert np.isfortran(sent) == np.isfortran(stored)
    assert sent.flags.writeable and sent.flags.aligned


@pytest.mark.parametrize("value", [np.array([None]), object()])
def test_objects_are_not_sent(value):
    with pytest.raises(TypeError, match="not plain data"):
        wire.encode_message(value)
