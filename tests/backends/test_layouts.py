"""Each runtime gets an input in the user's layout if it can take that, and else a copy."""

import pytest
import torch
from calling import CHANNELS_LAST, assert_gives, case_of, exported, numbers, run_file

from oracle.core.case import laid_out

X, Y = numbers(2, 3, 4, 5), numbers(3, 4)
LAYOUTS = {"x": CHANNELS_LAST, "y": [1, 0]}


def scaled(x, y):
    return x * 2, y + 1


def strided():
    return laid_out(X, LAYOUTS["x"]), laid_out(Y, LAYOUTS["y"])


@pytest.mark.parametrize(
    "route",
    [
        "torch.onnx.ort",
        "torch.tvm",
        "torch.coreml",
        "torch.export.coreml",
        "torch.openvino",
        "torch.executorch",
        "torch.coreai",
        "torch.onnx.iree",
    ],
)
def test_strided_inputs_and_outputs_keep_their_values(tmp_path, route):
    case = case_of({"x": X, "y": Y}, layouts=LAYOUTS)
    assert_gives(run_file(exported(tmp_path, scaled, *strided()), route, case), scaled(X, Y))


@pytest.mark.parametrize("route", ["torch.executorch", "torch.export.coreml"])
def test_a_program_that_was_exported_with_other_strides_takes_the_users(tmp_path, route):
    result = run_file(exported(tmp_path, scaled, *strided()), route, case_of({"x": X, "y": Y}))
    assert_gives(result, scaled(X, Y))
    assert result.limits == []


def test_executorchs_file_takes_the_users_channels_last_tensor_at_any_batch(tmp_path):
    from executorch.runtime import Runtime

    file = exported(tmp_path, lambda x: x * 2, laid_out(X, CHANNELS_LAST), dynamic=[0])
    case = case_of({"x": X[:1]}, {"x": X}, symbols={"x": [(0, "n")]}, layouts=LAYOUTS)
    result = run_file(file, "torch.executorch", case, output=str(tmp_path))
    assert_gives(result, [2 * X[:1]], [2 * X])
    assert "takes x in the channels-last layout" in result.limits[-1]
    x = torch.tensor(X).to(memory_format=torch.channels_last)
    program = Runtime.get().load_program(tmp_path / "model.pte")
    assert program.load_method("forward").execute([x])[0].equal(2 * x)


def test_executorchs_wrong_layer_norm_of_a_channels_last_input_shows(tmp_path):
    def norm(x):
        return torch.nn.functional.layer_norm(x, (5,))

    file = exported(tmp_path, norm, laid_out(X, CHANNELS_LAST))
    result = run_file(file, "torch.executorch", case_of({"x": X}, layouts=LAYOUTS))
    assert abs(result.runs[0][0].array - norm(torch.tensor(X)).numpy()).max() > 0.1
