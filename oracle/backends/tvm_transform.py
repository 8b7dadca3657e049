"""A spec's own TVM pass, and its claim about the graph that the pass leaves.

`transform(module)` returns the new `IRModule`. `claim(module, p)` says whether that module is as
it should be. Without a claim, the pass must at least change the module.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from oracle.route import Fault, Job, Stage

SETTINGS = ("transform", "claim")


def _function(job: Job, setting: str) -> Callable[..., Any] | None:
    value = job.settings.get(setting)
    if value is not None and not callable(value):
        raise TypeError(f"the setting tvm.{setting} takes a function in a spec, not {value!r}")
    return value


def _name(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", type(function).__name__)


def _transform(imported: Any, job: Job) -> Any:
    transform, claim = (_function(job, setting) for setting in SETTINGS)
    if transform is None and claim is None:
        return imported
    import tvm
    from tvm_ffi import structural_equal

    # A copy, since a pass may edit the module that it is given.
    module = transform(imported.module.clone()) if transform else imported.module
    if not isinstance(module, tvm.IRModule):
        raise TypeError(f"tvm.transform must return an IRModule, not {type(module).__name__}")
    unchanged = structural_equal(module, imported.module)
    holds = claim(module, job.cases[0].p) if claim else not unchanged
    if not isinstance(holds, bool | np.bool_):
        raise TypeError(f"tvm.claim must return True or False, not {holds!r}")
    if holds:
        return replace(imported, module=module)
    job.emitted = module.script().strip()  # A plain str: TVM's own cannot cross the pipe.
    problems = [f"the claim {_name(claim)} is false"] if claim else []
    if transform:
        problems += [
            f"the pass {_name(transform)} changed {'nothing' if unchanged else 'the graph'}"
        ]
    raise Fault("structure", "; ".join(problems))


def _script(job: Job) -> str:
    lines = []
    if "transform" in job.settings:
        lines += ["imported, module = module, transform(module.clone())"]
    if "claim" in job.settings:
        params = ", ".join(f"{name}={value!r}" for name, value in job.cases[0].params.items())
        lines += ["import types", f"p = types.SimpleNamespace({params})"]
        lines += ['assert claim(module, p), "wrong structure"']
    elif lines:
        lines += ["from tvm_ffi import structural_equal"]
        lines += ['assert not structural_equal(module, imported), "wrong structure"']
    return "\n".join(lines)


TRANSFORM = Stage("transform", _transform, _script)
