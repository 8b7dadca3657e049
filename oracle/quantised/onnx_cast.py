"""ONNX's Cast. Unlike a quantise step, it truncates, and it does not saturate."""

from functools import partial

import numpy as np

from oracle.judge import quanta
from oracle.quantised import functions
from oracle.quantised.graph import Array, QuantisedNode, undefined
from oracle.quantised.onnx_node import OnnxNode


def read(n: OnnxNode) -> QuantisedNode:
    given, target = n.value(0), n.result().dtype
    if not all(each.is_float or each.dtype.kind in "iub" for each in (n.operand(0), n.result())):
        raise NotImplementedError
    if n.result().is_float:
        return n.node("convert", functions.identity)
    if target.kind == "b":
        return n.node("convert", lambda x: (x != 0).astype(x.dtype))
    if not n.operand(0).is_float:
        return n.node("convert", partial(_wrap, target))
    return _truncating(n, given, target)


def _wrap(target: np.dtype, x: Array) -> Array:
    """Between integers, the higher bits are dropped."""
    limits = np.iinfo(target)
    span = float(limits.max - limits.min + 1)
    return x - span * np.floor((np.round(x) - float(limits.min)) / span)


def _truncating(n: OnnxNode, given: Array, target: np.dtype) -> QuantisedNode:
    limits, whole = np.iinfo(target), np.trunc(given.astype(np.float64))
    if not ((whole >= float(limits.min)) & (whole <= float(limits.max))).all():
        reason = f"ONNX does not define a cast of values beyond {target}'s range. Clip them first"
        return n.node("convert", partial(undefined, reason=reason))
    node = n.node("convert", np.trunc)
    # Where an input is a whole number but for float32's rounding, either side of it is right.
    node.alternatives = [
        lambda x: np.trunc(x * (1 - quanta.FLOAT_STEPS)),
        lambda x: np.trunc(x * (1 + quanta.FLOAT_STEPS)),
    ]
    return node
