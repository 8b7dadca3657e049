"""Describe an op once; the oracle runs it on every backend and judges the outputs."""

from oracle.api import assert_equivalent, fix
from oracle.core.rewrite import require, rewrite
from oracle.spec import Call, Params, Rare, Spec, Tensor, given

__all__ = [
    "Call",
    "Params",
    "Rare",
    "Spec",
    "Tensor",
    "assert_equivalent",
    "fix",
    "given",
    "require",
    "rewrite",
]
