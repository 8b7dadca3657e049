"""Find every tensor in what a torch module returns."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from oracle.errors import UsageError
from oracle.frameworks.source_model import BFLOAT16


class ByPath(dict[str, Any]):
    """The tensors of a result that has been searched already."""


def to_array(tensor: Any) -> np.ndarray:
    """It shares the tensor's memory where it can."""
    if str(tensor.dtype) == "torch.bfloat16":
        raise UsageError(BFLOAT16)
    return tensor.numpy(force=True)


def tensors_in(
    result: Any,
    path: str = "",
    around: tuple[int, ...] = (),
    is_wanted: Callable[[str, Any], bool] = lambda path, value: False,
) -> dict[str, Any]:
    """By their paths. A dataclass or any other object is searched too, registered or not.

    `is_wanted` picks other values to come along.
    """
    import torch

    if isinstance(result, ByPath):
        return result
    if torch.is_tensor(result) or is_wanted(path, result):
        return {path: result}
    is_container = isinstance(result, Mapping | list | tuple)
    found: dict[str, Any] = {}
    for key, value in _items(result, around).items():
        step = f"[{key!r}]" if is_container else f".{key}"
        found |= tensors_in(value, path + step, (*around, id(result)), is_wanted)
    return found


def is_symbolic(value: Any) -> bool:
    """Whether it is a number that an export computes from the inputs."""
    import torch

    return isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool)


def in_plain_containers(result: Any, around: tuple[int, ...] = (), copies: bool = False) -> Any:
    """The same tensors in the same order. An object becomes a dict, and all else is left out."""
    import torch

    if torch.is_tensor(result):
        return result.clone() if copies else result
    within = (*around, id(result))
    kept = {
        key: in_plain_containers(value, within, copies)
        for key, value in _items(result, around).items()
        if tensors_in(value, "", within)
    }
    if isinstance(result, list | tuple):
        return [*kept.values()] if isinstance(result, list) else tuple(kept.values())
    return kept


def _items(result: Any, around: tuple[int, ...]) -> dict[Any, Any]:
    if id(result) in around or callable(result) or is_symbolic(result):
        return {}
    if isinstance(result, Mapping):
        return dict(result.items())
    if isinstance(result, list | tuple):
        return dict(enumerate(result))
    if dataclasses.is_dataclass(result):
        return {each.name: getattr(result, each.name) for each in dataclasses.fields(result)}
    names = [*getattr(result, "__dict__", ()), *getattr(result, "__slots__", ())]
    return {name: getattr(result, name, None) for name in names}
