"""From a model's own arguments to the arrays that its file takes. `run.py` holds this."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np


def bound_arguments(call: Mapping[str, Any], args: Sequence[Any], keywords: Any) -> dict[str, Any]:
    """By parameter. It raises on a call that the file was not made for."""
    parameters = call["parameters"]
    takes_tensors = all(len(path) == 1 for path, *_ in call["inputs"])
    if takes_tensors and len(args) == 1 and isinstance(args[0], Mapping | list | tuple):
        # A Keras model takes its inputs as one dict or list.
        packed = args[0]
        args, keywords = (
            ((), {**packed, **keywords}) if isinstance(packed, Mapping) else (packed, keywords)
        )
    arguments = dict(zip(parameters, args, strict=False)) | keywords
    used = {path[0] for path, *_ in (*call["inputs"], *call["constants"], *call["lengths"])}
    extra = [name for name, value in arguments.items() if name not in used and value is not None]
    if extra or len(args) > len(parameters):
        raise TypeError(f"the file takes only {', '.join(x for x in parameters if x in used)}")
    for path, length in call["lengths"]:
        if len(value_at(arguments, path)) != length:
            raise ValueError(f"the file takes {length} items in {'.'.join(map(str, path))}")
    for path, keys in call["key_orders"]:
        if [*value_at(arguments, path)] != keys:
            raise ValueError(f"the model reads {'.'.join(map(str, path))} in the order {keys}")
    for path, value in call["constants"]:
        is_default = path[0] not in arguments and path[0] in call["optional"]
        if not is_default and value_at(arguments, path) != value:
            raise ValueError(f"the file holds {'.'.join(map(str, path))} as the constant {value!r}")
    return arguments


def value_at(value: Any, path: Sequence[Any]) -> Any:
    for step in path:
        if isinstance(value, Mapping) and step not in value:
            raise TypeError(f"the argument {'.'.join(map(str, path))} is missing")
        value = value[step] if isinstance(value, Mapping | list | tuple) else getattr(value, step)
    return value


def feeds_of(call: Mapping[str, Any], arguments: Mapping[str, Any]) -> dict[Any, np.ndarray]:
    """By the file's names or places, in the dtypes and the memory layouts that were checked."""
    feeds = {}
    for path, port, dtype, layout, shape, held_as in call["inputs"]:
        array, name = np.asarray(value_at(arguments, path)), ".".join(map(str, path))
        if array.dtype.kind == "f" and np.dtype(dtype).kind != "f":
            raise TypeError(f"{name} is {array.dtype}, and must be {dtype}")
        # Some runtimes take any shape and any integer, and then give a wrong result.
        sizes = zip(shape, array.shape, strict=False)
        if array.ndim != len(shape) or any(fixed not in (None, own) for fixed, own in sizes):
            raise ValueError(f"{name} has the shape {[*array.shape]}, and the file takes {shape}")
        if np.dtype(held_as).kind in "iu" and (array.astype(held_as) != array).any():
            raise ValueError(f"the file holds {name} as {held_as}, and its values do not fit")
        order = layout or list(range(array.ndim))
        if port is not None:
            feeds[port] = array.transpose(order).astype(dtype, "C").transpose(np.argsort(order))
    return feeds
