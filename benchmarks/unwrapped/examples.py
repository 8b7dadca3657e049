"""torch's own export examples, and the model cases of onnx-diagnostic."""

import functools
import importlib
import sys
from types import ModuleType
from typing import Any

import torch

# Some examples draw their weights on import, and the audit must get the same ones as the check.
torch.manual_seed(0)
all_examples = importlib.import_module("torch._export.db.examples").all_examples

# Its patches for transformers do not import beside today's, and these cases need none of them.
PACKAGE = "onnx_diagnostic.torch_export_patches"
sys.modules[f"{PACKAGE}.patches.patch_transformers"] = ModuleType("patch_transformers")
CASES = importlib.import_module(f"{PACKAGE}.eval").discover()


def of_torch(name: str) -> tuple[Any, ...]:
    case = all_examples()[name]
    return case.model, case.example_args, case.example_kwargs


def of_diagnostic(name: str) -> tuple[Any, ...]:
    case = CASES[name]
    return case(), case._inputs if isinstance(case._inputs, tuple) else case._inputs[0], {}


MAKERS = {f"db_{name}": functools.partial(of_torch, name) for name in all_examples()}
MAKERS |= {name: functools.partial(of_diagnostic, name) for name in CASES}
NAMES = [*MAKERS]
globals().update(MAKERS)
