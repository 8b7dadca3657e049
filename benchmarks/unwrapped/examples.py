"""torch's own export examples, and the model cases of onnx-diagnostic."""

import functools
from typing import Any

from onnx_diagnostic.torch_export_patches.eval import discover
from torch._export.db.examples import all_examples


def of_torch(name: str) -> tuple[Any, ...]:
    case = all_examples()[name]
    return case.model, case.example_args, case.example_kwargs


def of_diagnostic(name: str) -> tuple[Any, ...]:
    case = discover()[name]
    return case(), case._inputs if isinstance(case._inputs, tuple) else case._inputs[0], {}


MAKERS = {f"db_{name}": functools.partial(of_torch, name) for name in all_examples()}
MAKERS |= {name: functools.partial(of_diagnostic, name) for name in discover()}
NAMES = [*MAKERS]
globals().update(MAKERS)
