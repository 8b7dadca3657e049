"""Which real models a cause is said to touch."""

from oracle.core.cell import Cell
from oracle.core.conditions import parse
from oracle.discovery.real_use import models_at_risk, models_meeting


def cell(op, route, precision="float32"):
    return Cell(op, route.split(".")[-1], route, "static", precision, source="torch")


def test_a_model_counts_for_the_arguments_that_it_passes():
    on_executorch = cell("gelu", "torch.executorch")
    assert models_at_risk(on_executorch, parse({"approximate": "tanh"}, None), "value") == {"gemma"}
    assert not models_at_risk(on_executorch, parse({"dtype": "int32"}, None), "value")


def test_a_model_does_not_count_where_its_own_nodes_did_not_fail_so():
    bilinear = parse({"kernel": "bilinear"}, None)
    assert "beit" in models_meeting("torch", "upsample", bilinear, "float32")
    assert "beit" not in models_at_risk(cell("upsample", "torch.openvino"), bilinear, "unsupported")
    always = parse({}, None)
    assert "roberta" in models_at_risk(cell("cumsum", "torch.tvm"), always, "dtype")
    assert "roberta" not in models_at_risk(cell("cumsum", "torch.tvm"), always, "error")


def test_a_pass_in_float32_does_not_clear_a_model_of_a_fault_in_float16():
    in_half = parse({"kernel": "bilinear", "precision": "float16"}, None)
    assert "beit" in models_at_risk(cell("upsample", "torch.openvino", "float16"), in_half, "value")
