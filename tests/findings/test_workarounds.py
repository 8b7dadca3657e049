"""A workaround is offered only for cases that it was tried on."""

from oracle.findings.match import Matcher


def test_none_is_offered_in_float16_for_having_passed_a_case_in_float32(run_cell):
    # This fault's recorded case is in float32, and a float16 cell replays that too.
    known = [x for x in Matcher("torch", "float32", None).known if x.op == "selu"]
    options = {"examples": 4, "workarounds": True, "known": known}
    (finding,) = run_cell("selu", "torch.tvm", **options).cell.findings
    assert finding.workarounds[0].passed == finding.workarounds[0].tried > 1
    (finding,) = run_cell("selu", "torch.tvm", dtype="float16", **options).cell.findings
    assert finding.known and finding.workarounds == []


def test_none_is_offered_in_a_dynamic_cell_for_having_passed_at_fixed_sizes(run_cell):
    # TVM takes this op from a TFLite file, but that frontend fixes every size.
    known = [x for x in Matcher("tf", "float32", None).known if x.op == "flip"]
    options = {"examples": 4, "workarounds": True, "known": known}
    static, dynamic = run_cell("flip", "tf.onnx.tvm", ["static", "dynamic"], **options)
    assert "tf.tflite.tvm" in routes_offered(static.cell)
    assert dynamic.cell.findings and "tf.tflite.tvm" not in routes_offered(dynamic.cell)


def routes_offered(cell):
    return {each.route for finding in cell.findings for each in finding.workarounds}
