"""Write `convert.py`: the route's own calls, from the mended model to the file that ships."""

import dataclasses
import re

from oracle.codegen.stages import StageBody, inline
from oracle.core.experiment import Experiment
from oracle.core.model import Piece
from oracle.execute.executor import Executor
from oracle.frameworks.formats import format_of
from oracle.route import Job

HEAD = '''"""Convert the model beside this file for {route}, into the current folder."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
import numpy as np
source = os.path.join(os.path.dirname(os.path.abspath(__file__)), "model{suffix}")'''


def convert_script(executor: Executor, whole: Piece, file: str, off: Experiment | None) -> str:
    """`off` names the stage whose optimiser is off."""
    route, form = executor.route, format_of(file)
    job = Job([route.source_case(whole.case)], lambda: None, executor.settings, output=".")
    assert form.load is not None
    lines, product = inline(form.load, job, "source")
    if setup := executor.settings.get("setup"):
        path, _, function = setup.rpartition(":")
        lines.insert(0, f"import runpy\nrunpy.run_path({path!r})[{function!r}]()")
    for stage in form.later_stages(route):
        is_off = off is not None and stage is route.stages[off.count - 1]
        own = dataclasses.replace(job, optimize=not is_off)
        if isinstance(stage.script, StageBody):
            more, product = inline(stage.run, own, product)
        else:
            more, product = (
                [stage.script(own) if callable(stage.script) else stage.script or ""],
                "",
            )
        lines += more
        if re.search(r"""['"](\./)?model\.\w+['"]""", "".join(more)):
            # It has saved the file, and later stages only run that.
            break
    example = ", ".join(f'np.ones({x.shape}, "{x.dtype}")' for x in job.example)
    needed = [f"example = [{example}]"] * any(re.search(r"\bexample\b", each) for each in lines)
    return "\n".join([HEAD.format(route=route.name, suffix=form.suffixes[0]), *needed, *lines, ""])
