"""Put a repro script together: the case, the op, the route's stages, and one check."""

import base64
import re
import zlib
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from oracle.case import Case
from oracle.engine.trial import Trial
from oracle.judge.verdict import GUARDED, Truth, Verdict
from oracle.repro.calls import Op, helper_source
from oracle.route import Job, Route, Stage

MOST_VALUES = 400
IMPORTS = {"torch": "import torch", "tf": "import tensorflow as tf"}


def script(trial: Trial, case: Case, verdict: Verdict, op: Op) -> str:
    route, sent = trial.route, trial.sent(case)
    job = Job([sent], lambda: None, trial.settings, hurry=False, folder="", emitted=verdict.emitted)
    title = f"{trial.entry.spec.name} on {route.name}: {verdict.outcome} at {verdict.stage}"
    lines = [
        f'"""{title}. Exits non-zero while the fault exists."""',
        "import os",
        'os.environ["ORT_DISABLE_TELEMETRY"] = "1"',
        "import numpy as np",
        IMPORTS[route.source],
        "",
        op.source,
        "",
        *_set_up(trial),
        *([f"constants = {_constants(sent)}"] if sent.constants else []),
        f"example = {_literals(sent.runs[0])}",
        f"feeds = {_literals(sent.runs[verdict.run]) if verdict.run else 'example'}",
        "",
        *_watchdog(trial, verdict),
        *check_lines(route, route.stages, job, verdict, lambda: trial.truths([case])[0]),
    ]
    return with_specials("\n".join(lines) + "\n")


def check_lines(
    route: Route, stages: Sequence[Stage], job: Job, verdict: Verdict, truth: Callable[[], Truth]
) -> list[str]:
    """The stages, and the check that fails while the fault exists."""
    steps = [each.script(job) if callable(each.script) else each.script for each in stages]
    if verdict.signature == GUARDED:
        # Later stages drop the guard, and may then be wrong without failing.
        count = sum(each.name in ("build", "export") for each in stages)
        return [*steps[:count], "program.module()(*map(torch.tensor, feeds))"]
    check = [*_check(verdict, truth)]
    if route.inspection and verdict.emitted:
        # The runtime may be absent, so the script looks at what the converter emitted instead.
        return [*steps[:-1], route.inspection(job, verdict.message, "\n".join([steps[-1], *check]))]
    return [*steps, *check]


def with_specials(text: str) -> str:
    """Import `inf` and `nan` if the script spells them."""
    if re.search(r"(?<![\w.'\"])(inf|nan)\b(?!['\"])", text.partition("\n")[2]):
        text = text.replace(
            "import numpy as np\n", "import numpy as np\nfrom numpy import inf, nan\n", 1
        )
    return text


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


def _literals(inputs: dict[str, np.ndarray]) -> str:
    if len(inputs) == 1:
        return f"[{literal(*inputs.values())}]"
    return "[\n" + "".join(f"    {literal(a)},  # {name}\n" for name, a in inputs.items()) + "]"


def _constants(case: Case) -> str:
    items = [f'"{name}": {literal(array)}' for name, array in case.constants.items()]
    return (
        "{" + (items[0] if len(items) == 1 else "".join(f"\n    {i}," for i in items) + "\n") + "}"
    )


def _set_up(trial: Trial) -> Iterator[str]:
    """Settings that are functions, under their own names, for the stages' lines to call."""
    for name, value in trial.settings.items():
        if callable(value):
            yield helper_source(name, value)
            if name == "setup":
                yield "setup()"


def _watchdog(trial: Trial, verdict: Verdict) -> Iterator[str]:
    if verdict.outcome == "timeout":
        yield "import faulthandler"
        # The stages' lines import their frameworks, which the oracle does not time.
        yield f"faulthandler.dump_traceback_later({trial.options.timeout + 30:g}, exit=True)"


def _check(verdict: Verdict, truth: Callable[[], Truth]) -> Iterator[str]:
    if not verdict.silent or verdict.stage != "run":
        return
    expected = truth().runs[verdict.run]
    yield 'print("got", *outputs, sep="\\n")'
    if verdict.outcome == "structure":
        yield f'assert len(outputs) == {len(expected)}, "wrong structure"'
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
