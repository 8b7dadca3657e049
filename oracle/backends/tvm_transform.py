"""A spec's own TVM pass, and its claim about the graph that the pass leaves.

`transform(module)` returns the new `IRModule`. `claim(module, p)` says whether that module is as
it should be. Without a claim, the pass must at least change the module.
"""

from typing import Any

import numpy as np

from oracle.route import Fault, Job, Stage

SETTINGS = ("transform", "claim")
# A Relax module. Where the frontend has reordered them, also the feed for each parameter of
# `main`, and the position in its result of each of the source's outputs.
Imported = tuple[Any, list[int] | None, list[int] | None]


def _name(job: Job, setting: str) -> str:
    """The name of the function that the spec gives for `setting`; empty if it gives none."""
    value = job.settings.get(setting)
    if value is not None and not callable(value):
        raise TypeError(f"the setting tvm.{setting} takes a function in a spec, not {value!r}")
    return "" if value is None else getattr(value, "__name__", type(value).__name__)


def _transform(imported: Imported, job: Job) -> Imported:
    if _name(job, "transform") or _name(job, "claim"):
        import tvm
        from tvm_ffi import structural_equal

        module, problems = imported[0], []
        if _name(job, "transform"):
            # A copy, since a pass may edit the module that it is given.
            module = job.settings["transform"](module.clone())
            if not isinstance(module, tvm.IRModule):
                raise TypeError(f"tvm.transform must return an IRModule, not {type(module)}")
            holds = not structural_equal(module, imported[0])
            changed = "the graph" if holds else "nothing"
            problems.append(f"the pass {_name(job, 'transform')} changed {changed}")
        if _name(job, "claim"):
            holds = job.settings["claim"](module, job.cases[0].p)
            problems.insert(0, f"the claim {_name(job, 'claim')} is false")
        if not isinstance(holds, bool | np.bool_):
            raise TypeError(f"tvm.claim must return True or False, not {holds!r}")
        if not holds:
            job.emitted = module.script().strip()  # A plain str: TVM's own cannot cross the pipe.
            raise Fault("structure", "; ".join(problems))
        imported = (module, *imported[1:])
    return imported


TRANSFORM = Stage("transform", _transform)
