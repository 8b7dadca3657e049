"""A repro holds the code of the route's own stages."""

import numpy as np
import pytest

from oracle.backends import routes
from oracle.codegen.stages import inline, stage_lines
from oracle.core.case import Case
from oracle.core.host import Host
from oracle.core.verdict import Verdict
from oracle.errors import OracleError
from oracle.execute.executor import Executor
from oracle.findings.script import Script
from oracle.frameworks.gpu_adapter import software_variables
from oracle.route import Job

X, A = np.float32([[1, 2], [3, 5]]), np.float32([2, 7])
CASE = Case(
    {},
    {"a": A},
    [{"x": X, "y": X * X}, {"x": X[:1], "y": X[1:]}],
    {"x": [(0, "n")], "y": [(0, "n")]},
)
OP = "def op(x, y, a):\n    return y - x, x * a"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", [name for name in routes() if name != "torch.inductor"])
def test_each_routes_script_computes_the_op(name, monkeypatch):
    monkeypatch.setattr(Executor, "host", Host())
    for variable, value in software_variables().items():
        monkeypatch.setenv(variable, value)
    executor = Executor(None, *routes()[name], timeout=1)
    # These two take no other size.
    run = int(name not in ("tf.tflite.tvm", "torch.litert"))
    case = Case({}, CASE.constants, CASE.runs[:1]) if name == "torch.litert" else CASE
    text = Script(name, executor, case, Verdict(outcome="error", run=run), None).of_op(OP)
    assert "oracle" not in text and "job" not in text
    scope = {}
    if "coreml" in name:
        # Only macOS can run the converted model.
        exec(text.partition("run(example)")[0], scope)
        assert len(scope["converted"].get_spec().description.output) == 2
    else:
        exec(text, scope)
        x, y = CASE.runs[run].values()
        np.testing.assert_array_equal(scope["outputs"], [y - x, x * A])


def test_settings_are_written_in_and_speed_settings_are_not():
    def text(route, **settings):
        job = Job([CASE], print, settings)
        return "\n".join(stage_lines(routes()[route][1].stages, job))

    assert "iOS16" in text("torch.coreml", target="iOS16") and "CPU_ONLY" in text("tf.coreml")
    assert "get_default_pipeline" in text("torch.tvm", pipeline="fused")
    assert "get_default_pipeline" not in text("torch.tvm") and "opt-level" not in text("torch.tvm")


def test_a_stage_that_cannot_be_written_out_is_asked_for_a_script():
    with pytest.raises(OracleError, match="give it a `script`"):
        inline(lambda model, job: model(job), Job([CASE], print, {}), "")


def doubled(model, job):
    feeds = [2 * each for each in job.example]
    return feeds


def test_a_stages_own_variable_does_not_replace_the_scripts_inputs():
    lines, product = inline(doubled, Job([CASE], print, {}), "")
    scope = {"feeds": [1], "example": [3]}
    exec("\n".join(lines), scope)
    assert (scope["feeds"], scope[product]) == ([1], [6])
