"""The exact form of each pattern is one that an optimiser rewrites, so the others are near it."""

import pytest

from oracle.backends import routes
from oracle.discovery.catalogue import built_in
from oracle.generate.build import build
from oracle.generate.space import Space
from oracle.route import Job

pytestmark = pytest.mark.filterwarnings("ignore")
PATTERNS = {each.spec.name: each.spec for each in built_in() if "change" in each.spec.params}
# A pattern, its options, and all the ops that ONNX Runtime's optimiser leaves of it.
FUSED = [
    ("layer_norm_pattern", {}, ["LayerNormalization"]),
    ("rms_norm_pattern", {}, ["SimplifiedLayerNormalization"]),
    ("gelu_pattern", {"form": "erf"}, ["Gelu"]),
    ("gelu_pattern", {"form": "sigmoid"}, ["QuickGelu"]),
    ("attention_pattern", {}, ["FusedMatMul", "Add", "Softmax", "MatMul"]),
    ("scaled_matmul_pattern", {}, ["FusedMatMul"]),
    ("matmul_add_pattern", {}, ["Gemm"]),
    ("conv_affine_pattern", {"operator": "+"}, ["Conv"]),
    ("conv_affine_pattern", {"operator": "*"}, ["Conv"]),
    ("pad_pool_pattern", {}, ["AveragePool"]),
    ("cast_pair_pattern", {}, ["Neg"]),
    ("transpose_pair_pattern", {}, ["Neg"]),
]


def converted(route, name, options, folder):
    """The exact form, after every stage of the route but its runtime."""
    route = routes()[route][1]
    for module in route.needs:
        pytest.importorskip(module)
    space, product = Space(PATTERNS[name], "torch"), None
    case = build(space, space.pinned({"change": None, "values": "normal", **options}))
    job = Job([case], PATTERNS[name].torch, {}, folder=str(folder))
    for stage in route.stages[:-1]:
        stage.speed_up()
        product = stage.run(product, job)
    return product


def test_every_pattern_is_tried():
    assert {name for name, _, _ in FUSED} == set(PATTERNS)


@pytest.mark.parametrize(("name", "options", "left"), FUSED)
def test_onnx_runtime_fuses_the_exact_form(name, options, left, tmp_path):
    model = converted("torch.onnx.ort", name, options, tmp_path)
    import onnx
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.optimized_model_filepath = str(tmp_path / "optimised.onnx")
    # The level above this one changes layouts, depending on the CPU.
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    onnxruntime.InferenceSession(model, settings, ["CPUExecutionProvider"])
    after = onnx.load(settings.optimized_model_filepath).graph.node
    assert [node.op_type for node in after] == left
    assert len(onnx.load(model).graph.node) > len(left)


def test_coremltools_fuses_the_gelu_with_tanh(tmp_path):
    model, _ = converted("torch.coreml", "gelu_pattern", {"form": "tanh"}, tmp_path)
    [block] = model.get_spec().mlProgram.functions["main"].block_specializations.values()
    assert [op.type for op in block.operations if op.type != "const"] == ["gelu"]
