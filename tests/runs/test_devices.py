"""Models on a GPU route: where their nodes ran, and `oracle fix` keeping them there."""

import runpy
from pathlib import Path

import device_models
import numpy as np
import pytest
import torch
from checking import findings

from oracle.report import fix_folder

pytestmark = pytest.mark.filterwarnings("ignore")
MODELS = device_models.__file__


def test_the_nodes_that_fall_back_are_listed_with_their_lines(check):
    assert check(f"{MODELS}:leaves_the_gpu", backends="webgpu") == 0
    assert "fell back to the CPU, with 2 transfers" in check.out and "The GPU is " in check.out
    assert "device_models.py:" in check.out and "self.activation(" in check.out


def test_fix_keeps_them_on_the_gpu(check):
    assert check(f"{MODELS}:leaves_the_gpu", "-o=ship", backends="webgpu", command="fix") == 0
    assert fix_folder.read(Path("ship/torch.onnx.webgpu")).mended and "fell back" not in check.out
    assert "rewritten, and equivalent" in check.out


def test_a_sine_has_the_accuracy_that_wgsl_promises(check):
    assert check(f"{MODELS}:rotates", backends="webgpu") == 0


def test_executorch_lists_what_it_did_not_delegate(check):
    assert check(f"{MODELS}:rotates", backends="executorch") == 0
    assert "fell back to the portable kernels" in check.out and "x.atan()" in check.out


def test_litert_names_the_op_that_its_accelerator_refuses(check):
    assert check(f"{MODELS}:gathers", "--routes=tf.tflite-gpu", backends="litert") == 0
    assert "fell back: GATHER_ND" in check.out


def test_a_torch_model_ships_to_litert(check):
    assert check(f"{MODELS}:embeds", "-o=ship", backends="litert", command="fix") == 0
    torch.manual_seed(0)
    model, ids = device_models.embeds()
    run = runpy.run_path("ship/torch.litert/run.py")["load"]()
    # The interpreter itself would resize a fixed input, and wrap an integer.
    with pytest.raises(ValueError, match="the file takes"):
        run(ids.repeat(1, 2).numpy())
    with pytest.raises(ValueError, match="as int32, and its values do not fit"):
        run(ids.numpy() + 2**32)
    np.testing.assert_allclose(run(ids.numpy()), model(ids).detach(), atol=1e-6)


def test_a_cause_that_no_rewrite_mends_gives_its_advice(check):
    arguments = "-o=ship", "--dynamic=0"
    assert check(f"{MODELS}:softmax", *arguments, backends="litert", command="fix") == 1
    assert "Convert with fixed sizes." in check.out


def test_a_simplifier_is_a_stage_of_the_route(check):
    setting = "--set=ort.simplify=onnxslim"
    assert check(f"{MODELS}:embeds", setting, "-o=ship", backends="ort", command="fix") == 0
    assert "onnxslim.slim(" in Path("ship/torch.onnx.ort/convert.py").read_text()
    assert check(f"{MODELS}:embeds", "--set=ort.simplify=slim", backends="ort") == 4
    assert "onnxslim" in check.complaint


def test_a_simplifiers_fault_is_its_own(check):
    arguments = "--set=ort.simplify=onnxslim", f"--setup=ort={MODELS}:break_the_simplifier"
    assert check(f"{MODELS}:rotates", *arguments, backends="ort") == 1
    assert "onnxslim" in {each.component for each in findings()}
