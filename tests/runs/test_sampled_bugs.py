"""Faults from public reports: `oracle check` names each, and `oracle fix` ships the right value."""

import runpy

import numpy as np
import pytest
import sampled_models
import torch
from checking import findings

pytestmark = pytest.mark.filterwarnings("ignore")
MODELS = sampled_models.__file__
# The first two are those of kept graphs.
CAUSES = {
    "weight_on_the_left": "coremltools-matmul-bias-weight-on-the-left",
    "wrapping_bytes": "openvino-small-integers-saturate",
    "exact_gelu": "tf2onnx-no-erfc",
}


@pytest.mark.parametrize(
    ("model", "route", "ops", "right"),
    [
        ("weight_on_the_left", "torch.coreml", "matmul add", [[17, 30], [25, 42]]),
        ("wrapping_bytes", "torch.openvino", "add", [14, 7]),
        (
            "channels_last_norm",
            "torch.executorch",
            "layer_norm",
            [[[[-1.2247, 0, 1.2247]] * 2] * 2],
        ),
        ("exact_gelu", "tf.onnx.ort", "Erfc", [-0.15866, 0, 0.84134]),
    ],
)
def test_the_ops_are_named_and_the_shipped_file_is_right(check, model, route, ops, right):
    arguments = f"--routes={route}", "-o=ship", "--report=reports/check"
    assert check(f"{MODELS}:{model}", *arguments, backends="", command="fix") == 0
    ((blocker, cause),) = [(each.blocker, each.cause) for each in findings() if each.blocker]
    assert cause == CAUSES.get(model, "")
    assert [op.removeprefix("aten.").partition(".")[0] for op in blocker.ops] == ops.split()
    source, inputs = getattr(sampled_models, model)()
    inputs = inputs if isinstance(inputs, tuple) else (inputs,)
    # Only macOS can run a package, and there the final check has held it to the source.
    run = source if route == "torch.coreml" else runpy.run_path(f"ship/{route}/run.py")["load"]()
    with torch.no_grad():
        got = run(*(x if run is source else x.numpy() for x in inputs))
    np.testing.assert_allclose(got, right, atol=1e-4)


def test_a_known_cause_is_shown_where_nothing_mends_it(check):
    assert check(f"{MODELS}:large_quotient", backends="openvino") == 1
    assert "285714285" in check.out and findings()[-1].cause == "openvino-integers-in-float"
