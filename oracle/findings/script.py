"""Put a repro script together: the inputs, the op or model, the route's stages, and one check."""

import base64
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from oracle.codegen.source import helper_source
from oracle.codegen.stages import inline, stage_lines, without_repeats
from oracle.core.case import Case
from oracle.core.casting import call_in
from oracle.core.precision import precision_of
from oracle.core.verdict import GUARDED, Reference, Verdict
from oracle.execute.executor import Executor
from oracle.findings import quantised
from oracle.frameworks.formats import ModelFormat
from oracle.frameworks.kernel_libraries import environment_for
from oracle.frameworks.torch_libraries import import_library
from oracle.route import Job, Stage
from oracle.stages.onnx_files import with_handovers

MOST_VALUES = 400
NO_TELEMETRY = 'os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"'
IMPORTS = {"torch": "import torch", "tf": "import tensorflow as tf"}
# The end of an intermittent fault's script. It misses one that shows in a quarter of the runs
# once in a hundred times.
REPEAT = """
if __name__ == "__main__":
    # The fault shows only in some runs.
    import runpy
    for _ in range(15):
        runpy.run_path(__file__)
"""


@dataclass
class Script:
    """The repro of one failing case."""

    title: str
    executor: Executor
    case: Case
    verdict: Verdict
    # Called only if the check needs the right answers.
    reference: Callable[[], Reference]

    def of_op(self, op: str, spell: Callable[[np.ndarray], str] | None = None) -> str:
        """`op` is the text of `def op(...)`. `spell` writes an array as code."""
        route, spell = self.executor.route, spell or literal
        constants = "".join(f"\n    {n!r}: {spell(a)}," for n, a in self.case.constants.items())
        lines, fed = [IMPORTS[route.source], "", op, ""], f"zip({[*self.case.runs[0]]}, feeds)"
        result = f"op(**dict({fed}), **constants)"
        if precision_of(self.case.precision).cast:
            lines += [helper_source("call_in", call_in), ""]
            result = f"call_in({self.case.precision!r}, framework, op, dict({fed}, **constants))"
        lines += ["def call(framework, feeds, constants):", f"    return {result}", ""]
        lines += [f"constants = {{{constants}}}"]
        steps = stage_lines([*with_handovers(route.stages)], self._job)
        return self._text(lines, steps, spell)

    def of_file(self, form: ModelFormat, path: str, spell: Callable[[np.ndarray], str]) -> str:
        """`path` is an expression for the model's file."""
        assert form.load is not None
        lines, product = inline(form.load, self._job, path)
        stages = [*with_handovers(form.later_stages(self.executor.route), form.stages[0].gives)]
        return self._text(lines, stage_lines(stages, self._job, product), spell)

    def of_product(self, count: int, stages: Sequence[Stage]) -> str:
        """It starts from the file beside it, which the first `count` stages made."""
        maker = self.executor.route.stages[count - 1]
        assert maker.kept is not None
        path = f"os.path.splitext(__file__)[0] + {Path(maker.kept.file).suffix!r}"
        lines, product = inline(maker.kept.load, self._job, path)
        steps = stage_lines([*with_handovers(stages, maker.gives)], self._job, product)
        return self._text(lines, steps, literal)

    @property
    def _job(self) -> Job:
        settings, emitted = self.executor.settings, self.verdict.emitted
        return Job([self.case], lambda: None, settings, emitted=emitted)

    def _text(self, start: list[str], steps: list[str], spell: Callable[[np.ndarray], str]) -> str:
        verdict, route = self.verdict, self.executor.route

        def listed(run: int) -> str:
            arrays = self.case.runs[run].items()
            spelled = (_laid_out(spell(x), self.case.layouts.get(name, [])) for name, x in arrays)
            return "[" + "".join(f"\n    {each}," for each in spelled) + "]"

        if self.case.history:
            # A model with state must get the calls that it got on the route, and no others.
            earlier = "".join(f"run({listed(x)})\n" for x in self.case.history.get(verdict.run, ()))
            steps[-1] = steps[-1].replace("run(example)\n", earlier)
        elif route.device and route.device.required and not self.case.is_of_a_model:
            # An accelerator may keep the buffers of the size that it ran last.
            between = "".join(f"run({listed(x)})\n" for x in range(1, verdict.run))
            steps[-1] = steps[-1].replace("run(example)\n", f"run(example)\n{between}")

        check = [*_check(verdict, self.reference, spell)]
        if verdict.signature == GUARDED:
            # Later stages drop the guard, and may then be wrong without failing.
            steps = steps[: [stage.name for stage in route.stages].index("export") + 1]
            check = ["program.module()(*map(torch.tensor, feeds))"]
        elif route.inspection and verdict.emitted:
            # The runtime may be absent, so the script looks at what the converter emitted instead.
            native = "\n".join([steps.pop(), *check])
            check = [route.inspection(self._job, verdict.message, native)]
        lines = [*start, *self._settings(), f"example = {listed(0)}"]
        if any(re.search(r"\bcalibration\b", each) for each in steps):
            others = map(listed, range(1, self.case.given))
            lines.append(f"calibration = [{', '.join(['example', *others])}]")
        lines += [f"feeds = {listed(verdict.run) if verdict.run else 'example'}", ""]
        if verdict.outcome == "timeout":
            # The stages' lines import their frameworks, which the oracle does not time.
            limit = self.executor.timeout + 30
            lines += [f"import faulthandler\nfaulthandler.dump_traceback_later({limit}, exit=True)"]
        title = f"{self.title}: {verdict.outcome} at {verdict.stage}"
        body = "\n".join([*lines, *filter(None, steps), *check])
        head = [f'"""{title}. Exits non-zero while the fault exists."""']
        head += ["import os", NO_TELEMETRY]
        libraries = dict(self.executor.host.libraries)
        if "tensorflow" not in body:
            libraries.pop("tensorflow", None)
        for name, value in environment_for(libraries).items():
            head.append(f'os.environ.setdefault("{name}", "{value}")')
        head += ["import numpy as np"]
        if re.search(r"(?<![\w.'\"])(inf|nan)\b", body):
            head.append("from numpy import inf, nan")
        return without_repeats("\n".join([*head, body, ""]))

    def _settings(self) -> Iterator[str]:
        """Settings that are functions, under their own names, for the stages' lines to call."""
        for name, value in self.executor.settings.items():
            if callable(value):
                yield helper_source(name, value)
                yield from ["converters = setup()"] if name == "setup" else []
            elif name == "setup":
                yield setup_lines(value)


def setup_lines(setup: str) -> str:
    """For a function that is named as "file.py:function"."""
    file, _, function = setup.rpartition(":")
    call = f"converters = getattr(import_library({file!r}), {function!r})()"
    return f"{helper_source('import_library', import_library)}\n{call}"


def _laid_out(array: str, layout: list[int]) -> str:
    if not layout:
        return array
    return f"{array}.transpose({layout}).copy().transpose({np.argsort(layout).tolist()})"


def literal(array: np.ndarray) -> str:
    if not array.size:
        # A reshaped empty array has other strides than a job's feed, and exporters read them.
        return f'np.zeros({array.shape}, "{array.dtype}")'
    if array.size > MOST_VALUES:
        packed = base64.b64encode(zlib.compress(array.tobytes())).decode()
        raw = f'__import__("zlib").decompress(__import__("base64").b64decode("{packed}"))'
        return f'np.frombuffer({raw}, "{array.dtype}").reshape({array.shape}).copy()'
    values = ", ".join(str(each).removesuffix(".0") if each else str(each) for each in array.flat)
    return f'np.array([{values}], "{array.dtype}").reshape({array.shape})'


def _check(
    verdict: Verdict, reference: Callable[[], Reference], spell: Callable[[np.ndarray], str]
) -> Iterator[str]:
    if not verdict.silent or verdict.stage != "run":
        return
    if quantised.is_about_a_node(verdict):
        yield from quantised.check_lines(verdict)
        return
    expected = reference().runs[verdict.run]
    yield 'print("got", *outputs, sep="\\n")'
    if verdict.outcome == "value" and not verdict.element:
        yield from quantised.loss_lines(verdict, [each.value for each in expected], spell)
    elif verdict.outcome == "structure":
        yield "tensors = [y for y in outputs if np.asarray(y).dtype != object]"
        yield f'assert len(tensors) == {len(expected)}, "wrong structure"'
    elif verdict.outcome == "shape":
        shapes = [each.value.shape for each in expected]
        yield "shapes = [y.shape for y in outputs]"
        yield f'assert shapes == {shapes}, f"wrong shape: {{shapes}}"'
    elif verdict.outcome == "dtype":
        dtypes = [each.dtype for each in expected]
        yield "dtypes = [y.dtype.name for y in outputs]"
        yield f'assert dtypes == {dtypes}, f"wrong dtype: {{dtypes}}"'
    elif element := verdict.element:
        want = expected[element.output]
        if want.value.size <= MOST_VALUES:
            # A right value beyond the dtype's range is infinite.
            with np.errstate(over="ignore"):
                rounded = want.value.astype(want.dtype)
            yield f"expected = {literal(rounded)}"
            yield 'print("expected", expected, sep="\\n")'
        yield f"worst = outputs[{element.output}][{element.index}].item()"
        test = f"worst == {element.expected}"
        if want.value.dtype.kind == "f":
            # Exact results are compared after rounding to the output's dtype.
            rounding = abs(float(element.expected)) * float(np.finfo(want.dtype).eps) / 2
            bound = max(element.bound, rounding if np.isfinite(rounding) else 0)
            test = f"np.isclose(worst, {element.expected}, 0, {bound:.3g}, equal_nan=True)"
        yield f'assert {test}, f"wrong value: {{worst}}"'
