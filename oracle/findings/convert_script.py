"""Write `convert.py`: the route's own calls, from the mended model to the file that ships."""

import ast
import dataclasses
import itertools
import re
import textwrap

from oracle.codegen.stages import inline, lines_of, without_repeats
from oracle.core.model import Piece
from oracle.execute.executor import Executor
from oracle.findings.script import setup_lines
from oracle.frameworks.formats import format_of
from oracle.route import Job
from oracle.stages.onnx_files import with_handovers

HEAD = '''"""Convert the model beside this file for {route}, into the current folder."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
import numpy as np
source = os.path.join(os.path.dirname(os.path.abspath(__file__)), "model{suffix}")'''
# It holds the arrays of each set of inputs in turn.
CALIBRATION_FILE = "calibration.npz"
CALIBRATION = """arrays = [*np.load(os.path.join(os.path.dirname(source), "{file}")).values()]
calibration = [arrays[start : start + {count}] for start in range(0, len(arrays), {count})]"""
UNLESS_SOURCE = """# In its own folder, the model is already the file that ships.
if not (os.path.exists({name!r}) and os.path.samefile({name!r}, source)):
"""


def convert_script(executor: Executor, whole: Piece, file: str) -> str:
    route, form, off = executor.route, format_of(file), executor.experiment
    job = Job([route.source_case(whole.case)], lambda: None, executor.settings, output=".")
    assert form.load is not None
    lines, product = inline(form.load, job, "source")
    if setup := executor.settings.get("setup"):
        lines.insert(0, setup_lines(setup))
    for stage in with_handovers(form.later_stages(route), form.stages[0].gives):
        is_off = off is not None and stage is route.stages[off.count - 1]
        own = dataclasses.replace(job, optimize=not is_off)
        more, product = lines_of(stage, own, product)
        lines += [_sparing_the_source(text, f"model{form.suffixes[0]}") for text in more]
        if re.search(r"""['"](\./)?model\.\w+['"]""", "".join(more)):
            # It has saved the file, and later stages only run that.
            break
    head = [HEAD.format(route=route.name, suffix=form.suffixes[0])]
    if any(re.search(r"\bexample\b", each) for each in lines):
        example = ", ".join(f'np.ones({x.shape}, "{x.dtype}")' for x in job.example)
        head.append(f"example = [{example}]")
    if any(re.search(r"\bcalibration\b", each) for each in lines):
        head.append(CALIBRATION.format(file=CALIBRATION_FILE, count=len(job.example)))
    return without_repeats("\n".join([*head, *lines, ""]))


def _sparing_the_source(text: str, name: str) -> str:
    """A converted file may have the source's `name`. Then it is saved only into another folder."""
    quoted = re.compile(rf"""['"](\./)?{re.escape(name)}['"]""")
    if not quoted.search(text):
        return text
    lines = []
    statements = map(ast.unparse, ast.parse(text).body)
    for saves, group in itertools.groupby(statements, lambda each: bool(quoted.search(each))):
        block = "\n".join(group)
        if saves:
            block = UNLESS_SOURCE.format(name=name) + textwrap.indent(block, "    ")
        lines.append(block)
    return "\n".join(lines)
