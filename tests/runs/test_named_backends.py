"""A backend or a route that is named is checked, or else the command does not start."""

from pathlib import Path

import pytest
import torch

import oracle
from oracle.backends import routes
from oracle.runs import check_routes

pytestmark = pytest.mark.filterwarnings("ignore")
NEVER_BUILT = "def make():\n    open('built', 'w').close()\n"


@pytest.fixture(scope="module")
def linear(tmp_path_factory):
    file = tmp_path_factory.mktemp("named") / "linear.onnx"
    torch.manual_seed(0)
    torch.onnx.export(torch.nn.Linear(3, 2), (torch.randn(2, 3),), file, dynamo=False)
    return str(file)


@pytest.mark.parametrize("command", [["check"], ["fix", "--output=out"]], ids=["check", "fix"])
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--backends=ort,litert,coreml", "Leave coreml, litert out of the backends"),
        ("--backends=all,coreml", "coreml has no route for an ONNX model"),
        ("--backends=ort,tvm --routes=onnx.ort", "tvm has none of the routes that were named"),
        ("--routes=onnx.ort,torch.tvm", "unknown route for an ONNX model 'torch.tvm'"),
        ("", "name the backends"),
    ],
)
def test_one_that_cannot_take_the_file_is_a_usage_error(check, linear, command, arguments, words):
    assert check(linear, *command[1:], *arguments.split(), backends="", command=command[0]) == 4
    assert words in check.complaint and "starting the frameworks" not in check.err
    assert not Path("out").exists()


def test_a_function_is_not_called_if_no_model_could_be_checked(check):
    Path("net.py").write_text(NEVER_BUILT)
    assert check("net.py:make", "--precision=float16", backends="coreml,executorch") == 4
    assert "executorch has no route for a model in float16" in check.complaint
    assert not Path("built").exists()


def test_the_functions_raise(tmp_path):
    model, x = torch.nn.ReLU().eval(), torch.ones(2)
    with pytest.raises(ValueError, match="tensorflow has no route for a torch module"):
        oracle.assert_equivalent(model, x, backends="ort,tensorflow")
    with pytest.raises(ValueError, match="tensorflow has no route for a torch module"):
        oracle.fix(model, x, backends="ort,tensorflow", output=tmp_path)


def test_a_route_needs_no_backend(check, linear):
    assert check(linear, "--routes=onnx.ort", backends="") == 0
    assert check.out.count(": equivalent") == 1 and "left out" not in check.out
    arguments = ["--routes=onnx.ort", "--output=out", "--report=page"]
    assert check(linear, *arguments, backends="", command="fix") == 0
    assert Path("page/index.html").is_file()


def test_all_means_those_that_take_the_model():
    usable = [each for each in check_routes.for_module() if each.name == "torch.tvm"]
    choice = check_routes.choose(usable, check_routes.wanted("all", None), "it", "float32")
    assert [(each.backend, each.route) for each in choice.targets] == [routes()["torch.tvm"]]
    assert "left out: coreml has no route for it" in choice.left_out
