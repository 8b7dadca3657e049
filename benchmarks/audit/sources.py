"""The eager model, in float32 and in float64."""

import copy
import inspect
import runpy
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

Arrays = dict[str, np.ndarray]
# A source or a converted file. It gives the tensors of its result, in order.
Model = Callable[[Arrays], list[np.ndarray]]


class Source:
    def __init__(self, file: str, name: str, is_torch: bool) -> None:
        self._is_torch = is_torch
        self._model, example = _build(file, name, is_torch)
        self._by_name = isinstance(example, Mapping)
        if not self._by_name:
            values = example if isinstance(example, tuple | list) else [example]
            example = dict(zip(self._input_names(), values, strict=False))
        self.example: Arrays = {key: np.asarray(value) for key, value in example.items()}

    def fresh(self, dtype: str) -> Model:
        """A copy that computes in that dtype. Its state is as it was before the first call."""
        call = self._torch_copy(dtype) if self._is_torch else self._keras_copy(dtype)

        def run(inputs: Arrays) -> list[np.ndarray]:
            # `astype` copies, so a model that writes to an input leaves ours alone.
            cast = {
                k: x.astype(dtype if x.dtype.kind == "f" else x.dtype) for k, x in inputs.items()
            }
            return call(cast)

        return run

    def _input_names(self) -> list[str]:
        if self._is_torch:
            return list(inspect.signature(self._model.forward).parameters)
        return [each.name for each in self._model.inputs]

    def _torch_copy(self, dtype: str) -> Model:
        import torch

        model = copy.deepcopy(self._model).to(getattr(torch, dtype))

        def tensors_in(result: Any) -> list[np.ndarray]:
            if isinstance(result, torch.Tensor):
                return [result.numpy().copy()]
            if isinstance(result, Mapping):
                return tensors_in(list(result.values()))
            if isinstance(result, tuple | list):
                return [tensor for each in result for tensor in tensors_in(each)]
            return []

        @torch.no_grad()
        def call(inputs: Arrays) -> list[np.ndarray]:
            tensors = {key: torch.from_numpy(value) for key, value in inputs.items()}
            return tensors_in(model(**tensors) if self._by_name else model(*tensors.values()))

        return call

    def _keras_copy(self, dtype: str) -> Model:
        import keras
        import tensorflow as tf

        # Each layer has a dtype of its own, and the configuration lists them all.
        model = keras.models.model_from_json(self._model.to_json().replace("float32", dtype))
        model.set_weights(self._model.get_weights())

        def call(inputs: Arrays) -> list[np.ndarray]:
            tensors = {key: tf.constant(value) for key, value in inputs.items()}
            listed = list(tensors.values())
            argument = listed[0] if len(listed) == 1 else listed
            result = model(tensors if self._by_name else argument, training=False)
            return [each.numpy() for each in tf.nest.flatten(result)]

        return call


def _build(file: str, name: str, is_torch: bool) -> tuple[Any, Any]:
    """It seeds as `oracle fix` does, so that random weights are the ones in the converted file."""
    if is_torch:
        import torch

        torch.set_num_threads(1)
        seed_framework = torch.manual_seed
    else:
        import keras

        seed_framework = keras.utils.set_random_seed
    if (folder := str(Path(file).parent)) not in sys.path:
        sys.path.append(folder)
    np.random.seed(0)
    seed_framework(0)
    function = runpy.run_path(file)[name]
    np.random.seed(0)
    seed_framework(0)
    return function()
