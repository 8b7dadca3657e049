"""What a torch module remembers between calls: find it, and put it back."""

import functools
import inspect
import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from types import ModuleType
from typing import Any

import numpy as np
import torch

from oracle.core.model import Arrays
from oracle.frameworks.source_model import Writes
from oracle.frameworks.torch_values import tensors_in, to_array

# How far below a module its plain objects and containers are searched.
DEPTH = 5
CONTAINERS = (dict, list, set, deque)


class Snapshot:
    """All that can be reached from a module's attributes, as it is now."""

    def __init__(self, module: Any, with_parameters: bool = False) -> None:
        """Parameters are copied only `with_parameters`, since that doubles the memory."""
        self._with_parameters, self._module = with_parameters, module
        # By their paths: each object, and a shallow copy of it.
        self._containers: list[tuple[str, Any, Any]] = []
        self._arrays: dict[str, tuple[Any, Any]] = {}
        # Each name around the module's code, the cell or the globals that hold it, and its value.
        self._variables: list[tuple[str, Any, Any]] = []
        self._seen: set[int] = set()
        self._buffers = dict(module.named_buffers())
        # Buffers first, so that they get their usual names.
        for path, buffer in self._buffers.items():
            self._save(buffer, path, DEPTH)
        self._save(module, "", DEPTH)

    def changes(self) -> tuple[dict[str, Any], set[str]]:
        """The new value of all that has changed, and which of those changed in place."""
        found = {p: _copy(now) for p, (now, old) in self._arrays.items() if not _same(now, old)}
        in_place = set(found)
        for path, now, old in self._containers:
            if isinstance(now, dict):
                new = {k: v for k, v in now.items() if k not in old or not _same(v, old[k])}
                found |= {_joined(path, key): _copy(value) for key, value in new.items()}
            elif not _same([*now], [*old]):
                found[path] = _copy([*now])
        for name, holder, old in self._variables:
            now = holder.get(name) if isinstance(holder, dict) else holder.cell_contents
            if not _same(now, old):
                found[name] = _copy(now)
        for path, buffer in self._module.named_buffers():
            if not _same(buffer, self._buffers.get(path)):
                found[path] = _copy(buffer)
        return found, in_place

    def tensors_at(self, path: str) -> list[Any]:
        """The tensors themselves, at this path or below it."""
        found = [now for own, (now, _) in self._arrays.items() if f"{own}.".startswith(f"{path}.")]
        # A tensor that several paths lead to is listed under only one.
        for own, now, _ in self._containers:
            for key, value in now.items() if isinstance(now, dict) else ():
                found += tensors_in(value).values() if _joined(own, key) == path else ()
        return found

    def restore(self) -> None:
        for _, now, old in self._containers:
            if not _holds_the_same(now, old):
                now.clear()
                (now.update if isinstance(now, dict | set) else now.extend)(old)
        for now, old in self._arrays.values():
            if _same(now, old):
                continue
            if isinstance(now, np.ndarray):
                now[...] = old
            elif now.shape == old.shape:
                now.detach().copy_(old)
            else:
                now.data = old.clone()
        for name, holder, old in self._variables:
            if isinstance(holder, dict):
                holder[name] = old
            else:
                holder.cell_contents = old
        # TorchScript keeps its buffers out of Python's reach.
        for path, buffer in self._buffers.items():
            owner, _, name = path.rpartition(".")
            part = functools.reduce(getattr, filter(None, owner.split(".")), self._module)
            if getattr(part, name) is not buffer:
                setattr(part, name, buffer)

    def _save(self, value: Any, path: str, depth: int) -> None:
        is_module = isinstance(value, torch.nn.Module)
        if id(value) in self._seen or not (depth or is_module):
            return
        self._seen.add(id(value))
        if isinstance(value, torch.Tensor | np.ndarray):
            if self._with_parameters or not isinstance(value, torch.nn.Parameter):
                self._arrays[path] = value, _copy(value)
        elif isinstance(value, (*CONTAINERS, tuple)):
            if not isinstance(value, tuple):
                # What is stored, since a subclass may make a new object for each look-up.
                saved = dict(dict.items(value)) if isinstance(value, dict) else list(value)
                self._containers.append((path, value, saved))
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                self._save(item, _joined(path, key), depth - 1)
        elif is_module:
            self._save(vars(value), path, DEPTH)
            self._save_variables(inspect.getattr_static(value, "forward", None))
        elif inspect.isfunction(value):
            self._save_variables(value)
        elif hasattr(value, "__dict__") and not _is_shared(value):
            self._save(vars(value), path, depth)

    def _save_variables(self, function: Any) -> None:
        """The variables around a function that it names: those of its closure, and globals."""
        if not inspect.isfunction(function) or str(function.__module__).startswith("torch."):
            return
        if id(function.__code__) in self._seen and not function.__closure__:
            return
        self._seen.add(id(function.__code__))
        try:
            variables = inspect.getclosurevars(function)
        except ValueError:
            # A variable of its closure has no value yet.
            return
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        for name, value in {**variables.globals, **variables.nonlocals}.items():
            if isinstance(value, (*CONTAINERS, torch.Tensor, np.ndarray)):
                self._save(value, name, 2)
            self._variables.append((name, cells.get(name, function.__globals__), value))


@contextmanager
def state_restored(module: Any, with_parameters: bool = False) -> Iterator[Snapshot]:
    """A call may change a buffer or a counter, and an export may leave a fake tensor behind."""
    snapshot = Snapshot(module, with_parameters)
    try:
        yield snapshot
    finally:
        snapshot.restore()


def outputs_of(
    module: Any, call: Callable[..., Any], inputs: Arrays, earlier: Sequence[Arrays] = ()
) -> Arrays:
    """`call` gets the inputs as tensors. The module's state is the same afterwards."""
    with state_restored(module):
        return [called(call, each)[0] for each in (*earlier, inputs)][-1]


def writes_of(module: Any, call: Callable[..., Any], calls: Sequence[Arrays]) -> Writes:
    """What a later call, or the caller, can see of an earlier call.

    A cache of what depends only on shapes is no state, and nor is a record of the last call that
    the next one does not read.
    """

    def after(sequence: Sequence[Arrays]) -> tuple[Arrays, dict[str, Any], set[str]]:
        with state_restored(module) as snapshot:
            for each in sequence:
                outputs, changed = called(call, each)
                inputs.update(changed)
            return outputs, *snapshot.changes()

    inputs: set[str] = set()
    alone = [after([each]) for each in calls]
    outputs, last, _ = alone[-1]
    try:
        later, whole, in_place = after([*calls, calls[-1]])
    except Exception:
        # It takes each call alone, so it has remembered something, or a cache is full.
        later, whole, in_place = {}, {}, set()
    buffers = dict(module.named_buffers())
    remembers = not _same(outputs, later)
    state = []
    for path in dict.fromkeys([*whole, *(path for _, each, _ in alone for path in each)]):
        value = whole.get(path)
        varies = not all(_same(value, each.get(path)) for _, each, _ in alone)
        builds_up = not _same(value, last.get(path))
        # Only a new tensor can be a mere record. A number that follows the values is a decision.
        is_a_record = path not in in_place and path not in buffers and bool(tensors_in(value))
        is_a_record = is_a_record and not (varies and _is_read_later(module, call, calls, path))
        if remembers or builds_up or (varies and not is_a_record):
            state.append(path)
    if remembers and not state:
        state.append("state outside the module")
    own = [path for path in state if path in buffers]
    return Writes(own, [path for path in state if path not in own], sorted(inputs))


def _is_read_later(
    module: Any, call: Callable[..., Any], calls: Sequence[Arrays], path: str
) -> bool:
    """Whether a call computes with a tensor that the one before it has left at this path."""
    with state_restored(module):
        called(call, calls[0])
        with _Reads(Snapshot(module).tensors_at(path)) as reads, suppress(Exception):
            called(call, calls[-1])
    return reads.has_read


class _Reads(torch.overrides.TorchFunctionMode):
    def __init__(self, tensors: Sequence[Any]) -> None:
        super().__init__()
        self._tensors, self.has_read = tensors, False

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), keywords: Any = None
    ) -> Any:
        result = function(*args, **(keywords or {}))
        if not isinstance(result, torch.Size | torch.dtype | torch.device):
            given = tensors_in([args, keywords]).values()
            self.has_read |= any(one is other for one in given for other in self._tensors)
        return result


def called(call: Callable[..., Any], inputs: Arrays) -> tuple[Arrays, list[str]]:
    """The outputs, and the inputs that the call has changed."""
    tensors = {name: torch.tensor(array) for name, array in inputs.items()}
    # Without gradients, torch's encoder has a fast path that gives zeros at padded positions.
    # Training and every export take the other one.
    was_fast = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        with torch.no_grad():
            result = call(*tensors.values())
    finally:
        torch.backends.mha.set_fastpath_enabled(was_fast)
    outputs = {path: to_array(tensor).copy() for path, tensor in tensors_in(result).items()}
    return outputs, [name for name, x in tensors.items() if not _same(to_array(x), inputs[name])]


def _joined(path: str, key: Any) -> str:
    """Without torch's own dicts, so that a path is what the user would write."""
    if key in ("_modules", "_buffers", "_parameters"):
        return path
    return f"{path}.{key}" if path else str(key)


def _is_shared(value: Any) -> bool:
    """Whether it belongs to the whole process, or is code."""
    return callable(value) or isinstance(value, ModuleType | logging.Logger | torch.fx.Graph)


def _copy(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return value.detach().clone()
    if isinstance(value, list | tuple):
        return [*map(_copy, value)]
    if isinstance(value, dict):
        return {key: _copy(item) for key, item in value.items()}
    return value.copy() if isinstance(value, np.ndarray) else value


def _holds_the_same(now: Any, old: Any) -> bool:
    if isinstance(now, dict):
        return now.keys() == old.keys() and all(x is old[key] for key, x in dict.items(now))
    return len(now) == len(old) and all(a is b for a, b in zip(now, old, strict=True))


def _same(one: Any, other: Any) -> bool:
    """By value for data. Two objects of any other one class are not told apart."""
    if one is other:
        return True
    if isinstance(one, torch.Tensor) and isinstance(other, torch.Tensor):
        if (one.shape, one.dtype) != (other.shape, other.dtype):
            return False
        one, other = one.to_dense(), other.to_dense()
        return torch.equal(one, other) or bool(
            ((one == other) | (one != one) & (other != other)).all()
        )
    if isinstance(one, np.ndarray) and isinstance(other, np.ndarray):
        return np.array_equal(one, other, equal_nan=one.dtype.kind in "fc")
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_same(one[key], other[key]) for key in one)
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(_same, one, other))
    if isinstance(one, int | float | str | np.generic):
        return type(one) is type(other) and bool(one == other)
    return type(one) is type(other)
