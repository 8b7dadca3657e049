"""What several families of rewrites use."""

import inspect
import types
from typing import Any

import tensorflow as tf

from oracle.core.rewrite import require


def tf_ops() -> Any:
    """Under the names that `formulas.py` has for them."""
    same = {name: getattr(tf.math, name) for name in ("abs", "atan", "exp", "log", "sign", "sqrt")}
    return types.SimpleNamespace(**same, where=tf.where, clip=tf.clip_by_value, relu=tf.nn.relu)


def in_float32(formula: Any, *operands: Any) -> Any:
    """A formula in 16 bits would overflow, or lose its digits, where the op does not."""
    dtype = operands[0].dtype
    require(dtype.is_floating and dtype.size <= 4, f"it is not accurate enough for {dtype.name}")
    return tf.cast(formula(tf_ops(), *(tf.cast(each, tf.float32) for each in operands)), dtype)


def constant(tensor: Any, what: str) -> Any:
    """Its value, as an array."""
    value = tf.get_static_value(tensor)
    require(value is not None, f"{what} is not a constant")
    return value


def computed_values(tensors: Any) -> list[Any]:
    """Empty if one of them depends on an input."""
    with tf.compat.v1.Session(graph=tensors[0].graph) as session:
        try:
            return session.run(list(tensors))
        except tf.errors.InvalidArgumentError:
            return []


def fixed(sizes: Any, what: str) -> list[int]:
    listed = tf.TensorShape(sizes)
    require(listed.is_fully_defined(), f"{what} are dynamic")
    return listed.as_list()


def sizes_of(x: Any) -> list[Any]:
    """Each is a number where it is fixed, and else a tensor."""
    require(x.shape.rank is not None, "its rank is unknown")
    return [tf.shape(x)[axis] if size is None else size for axis, size in enumerate(x.shape)]


def reshaped(x: Any, sizes: list[Any]) -> Any:
    """With a constant shape if only one size is dynamic, since some converters need that."""
    listed = [size if isinstance(size, int) else -1 for size in sizes]
    return tf.reshape(x, listed if listed.count(-1) <= 1 and 0 not in listed else sizes)


def sliced(x: Any, axis: int, start: Any, stop: Any = None, step: Any = None) -> Any:
    return x[(*[slice(None)] * (axis % x.shape.rank), slice(start, stop, step))]


def padded(x: Any, axis: int, before: int, after: int, fill: float = 0) -> Any:
    amounts = [[before, after] if each == axis else [0, 0] for each in range(x.shape.rank)]
    return tf.pad(x, amounts, constant_values=fill) if before or after else x


def ones_as(x: Any) -> Any:
    """It reads no size, which some converters cannot do."""
    return tf.cast((x < 0) | ~(x < 0), x.dtype)


def same_op(op: Any, *inputs: Any, **attributes: Any) -> Any:
    """The op on other inputs, with some other attributes. Its dtypes follow from the inputs."""
    function = getattr(tf.raw_ops, op.type)
    inferred = {each.type_attr for each in op.op_def.input_arg}
    own = {x.name: op.get_attr(x.name) for x in op.op_def.attr if x.name not in inferred}
    given = dict(zip(inspect.signature(function).parameters, inputs, strict=False))
    return function(**given | own | attributes)
