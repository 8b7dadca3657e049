"""A slice of every real route."""

import os
import re
from pathlib import Path

import pytest

from oracle.backends import BUILT_IN, OPTIONAL, routes
from oracle.cli import main
from oracle.core.verdict import Verdict
from oracle.discovery import catalogue
from oracle.findings.verify import why_unconfirmed
from oracle.judge.exceptions import with_logged_reason

OURS = (*BUILT_IN, *OPTIONAL, "iree")
ROUTES = [name for name, (backend, _) in routes().items() if backend.name in OURS]
SPEC = """
from oracle import Spec, Tensor

# Two inputs and two outputs that differ, so that a route that permutes either fails.
pair = Spec(
    "pair",
    params={"batch": (2, 3), "width": (2, 3), "values": ("normal",)},
    inputs=lambda p: {"x": Tensor((p.batch, p.width)), "a": Tensor((p.width,), weight=True)},
    torch=lambda torch, p, x, a: (x - a, x * a),
    tf=lambda tf, p, x, a: (x - a, x * a),
    error="arithmetic",
)
"""


@pytest.fixture(scope="module", autouse=True)
def watched(planted, tmp_path_factory):
    """The log of `watched/sitecustomize.py`, in all the workers and scripts of this module."""
    log = tmp_path_factory.mktemp("watched") / "log"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).with_name("watched")), prepend=os.pathsep)
        patch.setenv("WATCHED_LOG", str(log))
        # The product must turn telemetry off by itself, and not because this is CI.
        for name in ("ORT_DISABLE_TELEMETRY", "OPENVINO_TELEMETRY_OPTOUT", "CI"):
            patch.delenv(name, raising=False)
        yield log


def spec_from(text, folder):
    """Each folder gives its spec a module of its own."""
    path = folder / f"test_{folder.name}.py"
    path.write_text(text)
    return catalogue.find(folder, [path])[0]


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    path = tmp_path_factory.mktemp("project") / "test_pair.py"
    path.write_text(SPEC)
    return catalogue.find(path.parent, [path])[0]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("shapes", "dtype"), [("static", "float32"), ("dynamic", "float32"), ("static", "float16")]
)
def test_every_route_runs_a_pack(run_cell, pair, route, shapes, dtype):
    if route == "torch.inductor" and (shapes, dtype) != ("dynamic", "float32"):
        pytest.skip("Inductor takes seconds a graph")
    cell = run_cell(pair, route, shapes, dtype, examples=3, budget=1e-9).cell
    if (route, shapes) == ("tf.tflite.tvm", "dynamic"):
        # TVM's TFLite frontend freezes the batch. That is a finding, never a second compilation.
        assert cell.status == "fail" and {each.stage for each in cell.findings} == {"run"}
    elif (route, shapes) == ("torch.litert", "dynamic"):
        # Its lowerings go through JAX, which takes a dynamic size for a negative one.
        assert cell.status == "fail" and {each.stage for each in cell.findings} == {"convert"}
    elif (route, dtype) == ("torch.onnx.webgpu", "float16") and cell.unverified:
        assert "3 unverified: this adapter has no float16" in cell.notes
    else:
        assert (cell.status, cell.passed) == ("pass", 3), cell


@pytest.mark.parametrize(
    ("op", "route", "kind"),
    [
        pytest.param("grid_sample", "torch.tvm", "shape", marks=pytest.mark.slow),
        pytest.param("upsample", "torch.coreml", "value", marks=pytest.mark.slow),
        ("avg_pool2d", "torch.onnx.ort", "value"),
    ],
)
def test_a_real_bug_is_generated_and_its_script_shows_it(run_cell, tmp_path, op, route, kind):
    shapes, examples = ("dynamic", 16) if route == "torch.coreml" else ("static", 2)
    result = run_cell(op, route, shapes, examples=examples, budget=1e-9, replay=False, fast=True)
    place = [each.kind for each in result.cell.findings].index(kind)
    finding, script = result.cell.findings[place], tmp_path / "repro.py"
    script.write_text(result.scripts[place])
    assert why_unconfirmed(script, finding) == ""
    assert bool(finding.emitted) == (route == "torch.coreml")


@pytest.mark.parametrize(
    "route",
    [
        "torch.openvino",
        "torch.executorch",
        "torch.coreai",
        "torch.onnx.iree",
        "torch.onnx.webgpu",
        "torch.litert",
    ],
)
def test_a_graph_that_is_off_by_a_thousandth_is_caught(run_cell, tmp_path, route):
    planted = "x * a * (1.001 if torch.compiler.is_exporting() else 1)"
    spec = spec_from(SPEC.replace("x * a", planted, 1), tmp_path)
    shapes = "static" if route == "torch.litert" else "dynamic"
    result = run_cell(spec, route, shapes, examples=2, budget=1e-9)
    assert [(each.kind, each.count) for each in result.cell.findings] == [("value", 2)]
    compile(result.scripts[0], "repro.py", "exec")
    # A known finding records this version, and some of these packages have no `__version__`.
    backend = routes()[route][0]
    versions = result.environment[backend.name]
    assert versions[backend.module] == versions["version"] != ""


def test_a_tensorflow_graph_that_is_off_by_a_thousandth_is_caught_on_the_gpu(run_cell, tmp_path):
    planted = "tf=lambda tf, p, x, a: (x - a, x * a * (1 if tf.executing_eagerly() else 1.001))"
    spec = spec_from(SPEC.replace("tf=lambda tf, p, x, a: (x - a, x * a)", planted), tmp_path)
    result = run_cell(spec, "tf.tflite-gpu", "dynamic", examples=2, budget=1e-9)
    assert [(each.kind, each.count) for each in result.cell.findings] == [("value", 2)]
    (tmp_path / "repro.py").write_text(result.scripts[0])
    assert why_unconfirmed(tmp_path / "repro.py", result.cell.findings[0]) == ""


@pytest.mark.parametrize(
    ("route", "call", "op"),
    [
        ("torch.onnx.webgpu", "torch.nn.functional.selu(x)", "Selu"),
        ("tf.tflite-gpu", "tf.gather_nd(x, [[1], [0]])", "GATHER_ND"),
    ],
)
def test_a_case_that_fell_back_to_the_cpu_is_no_pass(run_cell, tmp_path, route, call, op):
    text = SPEC.replace("(x - a, x * a)", f"x - a if p.width == 2 else {call} - a")
    text = text.replace('"arithmetic"', '"saturating"')
    cell = run_cell(spec_from(text, tmp_path), route, examples=4, budget=1e-9).cell
    assert cell.passed and cell.unverified and not cell.findings
    assert f"{cell.unverified} unverified: it fell back to the CPU ({op})" in cell.notes


def test_a_missing_driver_is_one_line_with_its_command(pytester, monkeypatch):
    monkeypatch.setenv("VK_ICD_FILENAMES", "absent.json")
    result = pytester.runpytest_subprocess("--backends=webgpu", "--oracle-ops=relu")
    (line,) = filter(None, result.errlines)
    assert result.ret == 4 and line.endswith("apt-get install libvulkan1 chromium")


def test_a_core_ai_error_is_given_without_its_source_locations(run_cell, tmp_path):
    spec = spec_from(SPEC.replace("x * a", "(x > 0) > (a > 0)", 1), tmp_path)
    (finding,) = run_cell(spec, "torch.coreai", "dynamic", examples=1, budget=1e-9).cell.findings
    assert "' op " in finding.message and "metadata" not in finding.message


def test_an_executorch_cell_says_which_cases_were_delegated(run_cell, tmp_path):
    # XNNPACK has a subtraction and no arc tangent.
    calls = "[x - a, (x - a).atan(), (x.atan(), a.atan())][p.width - 2]"
    text = SPEC.replace("(x - a, x * a)", calls, 1).replace('"arithmetic"', '"saturating"')
    text = text.replace(
        '(2, 3), "width": (2, 3)', '(2,), "weights": ("runtime",), "width": (2, 3, 4)'
    )
    spec = spec_from(text, tmp_path)
    cell = run_cell(spec, "torch.executorch", examples=9, budget=1e-9).cell
    notes = [note.partition(" of 9 cases: ") for note in cell.notes]
    assert cell.passed == sum(int(count) for count, _, _ in notes) == 9
    assert {how for _, _, how in notes} == {
        "delegated to XNNPACK",
        "partly delegated to XNNPACK",
        "not delegated to XNNPACK, and run by the portable kernels",
    }


@pytest.mark.parametrize(
    ("route", "call", "reason"),
    [
        ("torch.executorch-portable", "x.abs().lgamma()", "aten.lgamma"),
        ("torch.openvino", "x.abs().lgamma()", "aten.lgamma"),
        ("torch.onnx.iree", "(x > 0).int() >> 1", "onnx.Cast"),
    ],
)
def test_a_refusal_names_the_op_that_is_missing(run_cell, tmp_path, route, call, reason):
    spec = spec_from(SPEC.replace("x * a", call, 1), tmp_path)
    (finding,) = run_cell(spec, route, examples=1, budget=1e-9).cell.findings
    assert finding.kind == "unsupported" and reason in finding.message


OWN_OP = """
import torch

torch.library.define("own::twice", "(Tensor x) -> Tensor")
torch.library.impl("own::twice", "default", lambda x: x * 2)
torch.library.register_fake("own::twice", torch.empty_like)
"""


@pytest.mark.parametrize("route", ["torch.executorch-portable", "torch.coreai"])
def test_a_missing_op_of_another_library_is_a_refusal(run_cell, tmp_path, route):
    source = SPEC.replace("x * a", "torch.ops.own.twice(x)", 1) + OWN_OP
    # One process can define an op only once.
    spec = spec_from(source.replace("own", re.sub(r"\W", "_", route)), tmp_path)
    (finding,) = run_cell(spec, route, examples=1, budget=1e-9).cell.findings
    assert finding.kind == "unsupported" and "twice" in finding.message


def test_executorchs_complaints_about_the_cpu_are_not_taken_for_the_reason():
    printed = (
        "[cpuinfo_utils.cpp:87] Failed to open midr file /sys/devices/soc0/image_version\n"
        "[tensor_impl.cpp:110] Attempted to resize a static tensor.\n"
    )
    pattern = routes()["torch.executorch"][0].logged
    failure = with_logged_reason(Verdict("error", "run", "error 0x12"), pattern, printed)
    assert failure.signature == "Attempted to resize a static tensor"


def test_the_script_of_a_guarded_size_shows_the_guard(run_cell, tmp_path):
    # Traced at a width of 3, torch.export assumes that the slice takes everything.
    path = tmp_path / "test_guard.py"
    text = SPEC.replace('"width": (2, 3)', '"width": (3,)').replace("x - a, x * a", "x * a")
    path.write_text(text.replace("(x * a),", '(x * a)[:, -4:99], dynamic=("width",),', 1))
    spec = catalogue.find(tmp_path, [path])[0]
    result = run_cell(spec, "torch.onnx.ort", "dynamic", examples=4, budget=1e-9)
    (finding,), script = result.cell.findings, tmp_path / "repro.py"
    script.write_text(result.scripts[0])
    assert (finding.kind, finding.stage) == ("unsupported", "export")
    assert why_unconfirmed(script, finding) == ""


def test_a_package_that_coremltools_cannot_read_back_is_unverified(run_cell, tmp_path):
    # The slice is empty. It converts, and coremltools refuses it on a second look.
    path = tmp_path / "test_empty.py"
    wide = SPEC.replace('"width": (2, 3)', '"width": (4,)')
    path.write_text(wide.replace("(x - a, x * a)", "(x * a)[:, -1:1]"))
    spec = catalogue.find(tmp_path, [path])[0]
    cell = run_cell(spec, "torch.coreml", "static", examples=2, budget=1e-9).cell
    assert (cell.status, cell.unverified) == ("unverified", 2)
    assert "cannot read its package back" in cell.notes[0]


def test_an_accepted_finding_is_known_in_the_next_run(pytester):
    # torch's own antialiased resize is wrong when the output is one pixel wide.
    pytester.makepyfile(
        test_mine="""
        from oracle import Spec, Tensor

        mine = Spec(
            "mine",
            params={"antialias": (False, True)},
            inputs=lambda p: {"x": Tensor((p.batch, 1, 2, 1))},
            torch=lambda torch, p, x: torch.nn.functional.interpolate(
                x, (4, 1), mode="bilinear", antialias=p.antialias),
            numpy=lambda np, p, x: np.array([[4, 0], [3, 1], [1, 3], [0, 4]]) / 4 @ x,
            error="average",
        )
        """
    )
    arguments = ("--backends", "torch", "--oracle-ops", "mine")
    pytester.runpytest_subprocess(*arguments).assert_outcomes(failed=2)
    path = pytester.mkdir("cases").joinpath("known/torch.toml")
    path.parent.mkdir()
    path.write_bytes(start := b"\xef\xbb\xbf# Saved on Windows.\r\nformat = 3\r\n")
    assert main(["accept"]) == 0
    assert path.read_bytes().startswith(start) and b"\n" not in path.read_bytes().replace(
        b"\r\n", b""
    )
    text = (pytester.path / "cases/known/torch.toml").read_text()
    assert text.count("[[finding]]") == 1 and "antialias = {in = [true]}" in text
    result = pytester.runpytest_subprocess(*arguments, "--oracle-seed", "7")
    result.assert_outcomes(xfailed=2)
    assert result.ret == 0


def test_no_runtime_has_used_the_network(run_cell, pair, watched):
    for route in ("torch.onnx.ort", "torch.openvino"):
        assert run_cell(pair, route, examples=1, budget=1e-9).cell.passed
    assert set(watched.read_text().splitlines()) == {
        f"{name} imported with ['1', '1']" for name in ("openvino", "onnxruntime")
    }
