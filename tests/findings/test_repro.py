"""A spec's call, rewritten for one case, must still be that call."""

import runpy

import numpy as np
import pytest

from oracle import given
from oracle.codegen.calls import specialise
from oracle.core.case import Case
from oracle.core.finding import CaseInfo, Finding
from oracle.findings.describe import finding_of
from oracle.findings.script import REPEAT, literal
from oracle.findings.verify import why_unconfirmed
from oracle.judge.exceptions import verdict_of
from oracle.route import Job


def test_parameters_are_written_in_and_dead_branches_dropped():
    calls = (lambda t, p, x: t.neg(x), lambda t, p, x: t.f(x, **given(a=p.a, b=p.b)) if p.a else x)
    case = Case({"a": (1, 2), "b": None}, {}, [{"x": np.zeros(1)}])
    bodies = [specialise(call, "torch", case).body for call in calls]
    assert bodies == ["t.neg(x)", "t.f(x, a=(1, 2))"]


WEIGHTS = np.arange(3) * 2


def test_a_global_outlives_a_call_and_stays_out_of_the_script():
    case = Case({}, {}, [{"x": np.ones(3)}])
    scope = {}
    exec(specialise(lambda torch, p, x: (WEIGHTS, x), "torch", case).source, scope)
    assert scope["op"](0)[0] is scope["op"](0)[0] and "WEIGHTS" not in scope


def test_a_global_is_made_as_its_module_makes_it():
    case = Case({}, {}, [{"x": np.ones(3)}])
    scope = {}
    exec(specialise(lambda torch, p, x: x * WEIGHTS, "torch", case).source, scope)
    assert scope["op"](np.ones(3)).tolist() == [0, 2, 4]


@pytest.mark.parametrize(
    "array",
    [
        np.array([[0.1, -0.0, np.inf, np.nan, 3e38, 2]], "float32"),
        np.array([0.1, 65504], "float16"),
        np.array([2**63 - 1, -(2**63)]),
        np.array(True),
        np.zeros((0, 2), "int32"),
        np.linspace(0, 1, 1000),
    ],
)
def test_arrays_come_back_bit_for_bit(array):
    again = eval(literal(array), {"np": np, "inf": np.inf, "nan": np.nan})
    assert (again.dtype, again.shape, again.tobytes()) == (
        array.dtype,
        array.shape,
        array.tobytes(),
    )


def test_torch_still_has_the_tables_that_are_remembered():
    import torch
    from torch._export import utils
    from torch._export.serde import serialize
    from torch.onnx._internal.exporter._registration import ONNXRegistry

    from oracle.stages import torch_private

    torch_private.speed_up_exports(), torch_private.remember_onnx_registry()
    assert serialize.GraphModuleDeserializer._parse_sym_expr.__name__ == "parse_once"
    assert utils._materialize_cpp_cia_ops.cache_info() and utils._is_preservable_cia_op.cache_info()
    assert len(torch.export.exported_program._BACKEND_KEYS_TO_OVERRIDE) == 2
    assert ONNXRegistry().from_torchlib(opset_version=20) is ONNXRegistry.from_torchlib(
        opset_version=20
    )


def test_an_empty_input_has_the_strides_that_the_route_saw():
    case = Case({}, {}, [{"x": np.zeros((0, 1, 2), "float32")}])
    (fed,) = Job([case], lambda: None, {}, fast=False, folder="").arrays(0)
    written = eval(literal(case.runs[0]["x"]))
    assert (written.shape, written.dtype, written.strides) == (fed.shape, fed.dtype, fed.strides)


@pytest.mark.parametrize(
    ("code", "shows"),
    [
        ("def convert(): {}['axis']\nconvert()", True),
        ("def convert(): {}['other']\nconvert()", False),
        ("def load(): {}['axis']\nload()", False),
        ("import sys; sys.exit('KeyError: axis')", False),
        ("import not_installed", False),
    ],
)
def test_an_error_of_one_word_is_verified_only_by_that_error(tmp_path, code, shows):
    finding = Finding(
        kind="error",
        stage="convert",
        known=True,
        origin="generated",
        condition="always",
        case=CaseInfo("id", {}, []),
        message="KeyError: 'axis'",
        signature="KeyError",
        raised_in="repro.py:convert",
    )
    (tmp_path / "repro.py").write_text(code)
    assert (why_unconfirmed(tmp_path / "repro.py", finding) == "") == shows


def raised_by(path):
    """The finding for the exception that a script raises."""
    with pytest.raises(Exception) as caught:
        runpy.run_path(str(path), run_name="__main__")
    case = Case({}, {}, [{"x": np.zeros(1)}])
    return finding_of(case, verdict_of(caught.value, "convert", 0), "always", "")


def test_an_error_with_no_message_shows_its_line_and_is_still_verified(tmp_path):
    (path := tmp_path / "repro.py").write_text("def lower(rank):\n    assert rank == 4\nlower(3)")
    finding = raised_by(path)
    assert finding.message == "AssertionError: no message, from repro.py:lower: assert rank == 4"
    assert finding.signature == "AssertionError" and why_unconfirmed(path, finding) == ""


def test_the_signal_that_ended_a_compiler_is_named(tmp_path):
    text = "Error invoking IREE compiler tool iree-compile\nError code: -11\nDiagnostics:"
    (path := tmp_path / "repro.py").write_text(f"raise RuntimeError({text!r})")
    finding = raised_by(path)
    assert "-11 (Segmentation fault" in finding.message and "fault" not in finding.signature
    assert why_unconfirmed(path, finding) == ""


@pytest.mark.parametrize(("failing_run", "shows"), [(16, True), (17, False)])
def test_the_script_of_an_intermittent_fault_tries_again(tmp_path, failing_run, shows):
    (path := tmp_path / "repro.py").write_text("raise RuntimeError('the kernel gave up')")
    finding = raised_by(path)
    count = "import sys\nsys.runs = getattr(sys, 'runs', 0) + 1\n"
    path.write_text(f"{count}if sys.runs == {failing_run}: {path.read_text()}\n{REPEAT}")
    assert (why_unconfirmed(path, finding) == "") == shows
