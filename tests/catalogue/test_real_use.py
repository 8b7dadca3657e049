"""Which real models a cause is said to touch."""

from oracle.core.cell import Cell
from oracle.core.conditions import parse
from oracle.discovery.real_use import models_at_risk, models_meeting
from oracle.findings.match import facts_of
from oracle.runs.model_options import ModelOptions
from oracle.runs.scan import nodes_of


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


LAYERS = {
    "Conv2d(2, 2, 1)": {"bias": True},
    "Conv2d(2, 2, 1, bias=False)": {"bias": False},
    "Linear(3, 3)": {"bias": True},
    "Linear(3, 3, bias=False)": {"bias": False},
    "BatchNorm2d(2)": {"weight": True, "bias": True},
    "BatchNorm2d(2, affine=False)": {"weight": False, "bias": False},
    "InstanceNorm2d(2)": {"weight": False, "bias": False},
    "GroupNorm(1, 2)": {"weight": True, "bias": True},
    "GroupNorm(1, 2, affine=False)": {"weight": False, "bias": False},
    "LayerNorm(3, bias=False)": {"weight": True, "bias": False},
    "RMSNorm(3)": {"weight": True, "bias": False},
}


def test_a_node_tells_whether_it_has_a_weight_and_a_bias(tmp_path):
    layers = ", ".join(f"torch.nn.{each}" for each in LAYERS)
    (tmp_path / "layers.py").write_text(
        "import torch\n"
        f"def make(): return torch.nn.Sequential({layers}).eval(), torch.rand(2, 2, 3, 3)\n"
    )
    _, nodes = nodes_of(ModelOptions(f"{tmp_path}/layers.py:make", None), str(tmp_path), None)
    told = [facts_of(node, "float32") for node in nodes]
    assert [{x: each[x] for x in ("weight", "bias") if x in each} for each in told] == [
        *LAYERS.values()
    ]
