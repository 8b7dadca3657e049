"""torch's own OpInfo samples as specs, for the ops that the catalogue has."""

from typing import Any

import torch

# torch keeps these for its own tests, under no public name.
from torch.testing._internal.common_methods_invocations import op_db

from oracle import Params, Spec, Tensor
from oracle.discovery.names import catalogue_names

# The longest list of samples that is read for one op, and the most elements of an input.
SAMPLES, ELEMENTS = 64, 2000
# Random, or with complex inputs or results.
UNJUDGED = ("dropout", "fft", "stft")


def replaced(tree: Any, tensors: Any) -> Any:
    """`tree` with the next of `tensors` in place of each of its own."""
    if isinstance(tree, torch.Tensor):
        return next(tensors)
    if isinstance(tree, dict):
        return {key: replaced(each, tensors) for key, each in tree.items()}
    return type(tree)(replaced(x, tensors) for x in tree) if type(tree) in (list, tuple) else tree


def tensors_of(tree: Any) -> list[Any]:
    if isinstance(tree, dict | list | tuple):
        parts = tree.values() if isinstance(tree, dict) else tree
        return [tensor for part in parts for tensor in tensors_of(part)]
    return [tree] if isinstance(tree, torch.Tensor) else []


class Samples:
    def __init__(self, info: Any) -> None:
        self.info, self.calls = info, []
        dtype = torch.float32 if torch.float32 in info.dtypes else torch.int32
        # Every process must draw the same samples. `sample_inputs` would also inspect the stack.
        torch.manual_seed(0)
        samples = info.sample_inputs_func(info, "cpu", dtype, False)
        for _, sample in zip(range(SAMPLES), samples, strict=False):
            call = ([sample.input, *sample.args], sample.kwargs)
            found = tensors_of(call)
            if found and all(x.numel() <= ELEMENTS and not x.is_complex() for x in found):
                self.calls.append(call)

    def inputs(self, p: Params) -> dict[str, Tensor]:
        arrays = [each.detach().numpy() for each in tensors_of(self.calls[p.sample])]
        return {
            f"x{place}": Tensor(array.shape, array.dtype.name, fill=lambda _, array=array: array)
            for place, array in enumerate(arrays)
        }

    def call(self, framework: Any, p: Params, **inputs: Any) -> Any:
        args, kwargs = replaced(self.calls[p.sample], iter(inputs.values()))
        result = self.info.op(*args, **kwargs)
        return tuple(result) if isinstance(result, tuple) else result


def own_specs(info: Any) -> list[str]:
    """The catalogue's specs for an OpInfo's op."""
    names = {f"torch.{info.name}", f"torch.Tensor.{info.name}"}
    names.add(info.name.replace("nn.functional.", "F."))
    return [spec for spec, each in catalogue_names().items() if names & set(each)]


def spec_of(info: Any, samples: Samples) -> Spec:
    only = {"batch": (1,), "weights": ("runtime",), "values": ("normal",)}
    return Spec(
        f"opinfo_{info.formatted_name.replace('-', '_')}",
        params={**only, "sample": tuple(range(len(samples.calls)))},
        inputs=samples.inputs,
        torch=samples.call,
        # The widest model that needs nothing but the op.
        error="saturating",
    )


# Each spec's name -> the catalogue's specs for the same op.
OWN: dict[str, list[str]] = {}
for _info in op_db:
    if own_specs(_info) and not any(word in _info.name for word in UNJUDGED):
        _samples = Samples(_info)
        if _samples.calls:
            _spec = spec_of(_info, _samples)
            globals()[_spec.name], OWN[_spec.name] = _spec, own_specs(_info)
