"""Describe an op once; the oracle runs it on every backend and judges the outputs."""

from oracle.assertion import assert_equivalent
from oracle.spec import Call, Params, Spec, Tensor, given

__all__ = ["Call", "Params", "Spec", "Tensor", "assert_equivalent", "given"]
