import numpy as np
import pytest

from oracle.core.case import Case
from oracle.judge.ordinary import data_dtype, why_edge_data

X = np.float32([[1, -2], [0, 300]])
MASK = np.float32([[0, -np.inf], [0, 0]])
FLOAT = np.finfo("float32")


@pytest.mark.parametrize(
    ("arguments", "inputs", "output", "why"),
    [
        ({"batch": 1, "dynamic": "batch"}, [X[:1]], X, ""),
        ({}, [X, np.int64([50256, -1])], X, ""),
        ({}, [X, MASK], X + MASK, ""),
        ({}, [X, np.float32([0, FLOAT.min])], X, ""),
        ({"value": -np.inf}, [X], X + MASK, ""),
        ({"min": -3, "max": -1}, [X], X * 0, ""),
        ({"values": "limits"}, [np.float32([0, 1, -1])], X, ""),
        ({}, [X[:0]], X, "an input is empty"),
        ({}, [np.float32([np.nan])], X, "not finite"),
        ({}, [-MASK], X, "not finite"),
        ({}, [np.float32([FLOAT.max])], X, "limits"),
        ({}, [np.float16([65504])], X, "limits"),
        ({}, [np.int64([-(2**53)])], X, "limits"),
        ({"values": "limits"}, [MASK], X, "limits"),
        ({"values": "limits"}, [np.float32([FLOAT.smallest_normal])], X, "limits"),
        ({"min": 2, "max": 1}, [X], X, "lower bound"),
        ({}, [X], X[:, :0], "the result is empty"),
        ({}, [X], MASK, "undefined or infinite"),
        ({}, [MASK], MASK * np.nan, "undefined or infinite"),
        ({}, [X], np.float64([-1e300]), "overflows"),
    ],
)
def test_the_rule(arguments, inputs, output, why):
    found = why_edge_data(arguments, inputs, [output])
    assert why in found and bool(why) == bool(found)


@pytest.mark.parametrize(
    ("params", "dtype"),
    [
        ({"dtype": "float", "index_dtype": "int64"}, "float32"),
        ({"index_dtype": "int64"}, "float32"),
        ({"dtype": "float", "other_dtype": "int64"}, "mixed"),
        ({"dtype": "int32"}, "int32"),
    ],
)
def test_indices_do_not_count_for_the_dtype_of_a_case(params, dtype):
    assert data_dtype(Case(params, {}, [{"index": np.int64([0]), "x": X}])) == dtype
