"""Ops from outside torch reach every worker, with their converters."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
from checking import blamed

import oracle

pytestmark = pytest.mark.filterwarnings("ignore")
FILE = Path(__file__).with_name("library_models.py")


@pytest.mark.parametrize(("converter", "status"), [("right_converter", 0), ("wrong_converter", 1)])
def test_the_users_converter_is_checked(check, converter, status):
    assert check(f"{FILE}:make", "--setup", f"ort={FILE}:{converter}", backends="ort") == status
    assert blamed() == ({"oracle_tests.squash.default"} if status else set())


def test_with_no_converter_its_python_function_ships(check):
    assert check(f"{FILE}:make", "-o", "ship", backends="ort", command="fix") == 0
    assert "python_implementation" in check.out


def test_a_file_with_such_an_op_needs_trust_and_its_script_works(check):
    setup = ("--setup", f"ort={FILE}:right_converter")
    assert check(f"{FILE}:make", "-o", "ship", *setup, backends="ort", command="fix") == 0
    subprocess.run([sys.executable, "ship/torch.onnx.ort/convert.py"], check=True)
    assert Path("model.onnx").exists()
    assert check("ship/torch.onnx.ort/model.pt2", backends="ort") == 4
    assert "--trust" in check.complaint


def test_an_op_that_no_import_defines_is_refused(warm):
    @torch.library.custom_op("oracle_tests::local", mutates_args=())
    def local(x: torch.Tensor) -> torch.Tensor:
        return x + 1

    local.register_fake(torch.empty_like)

    class Model(torch.nn.Module):
        def forward(self, x):
            return local(x)

    with pytest.raises(ValueError, match="define it at the top level"):
        oracle.assert_equivalent(Model(), torch.ones(2), backends="ort")


def test_a_mixture_of_experts_ships(warm, tmp_path):
    pytest.importorskip("transformers.integrations.moe")

    class Experts(torch.nn.Module):
        def forward(self, rows, weights):
            # One group is empty, and the last row is in none.
            ends = torch.tensor([2, 2, 4], dtype=torch.int32)
            return torch.ops.transformers.grouped_mm_fallback(rows, weights, ends)

    example = torch.randn(5, 3), torch.randn(3, 3, 2)
    result = oracle.fix(Experts(), example, backends="ort", output=tmp_path)
    assert result and "experts_by_gather" in str(result), str(result)


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_running_extreme_and_a_search_ship(warm, tmp_path, side):
    class Sparse(torch.nn.Module):
        def forward(self, x, wanted):
            rising, falling = x.cummax(1), x.cummin(0)
            return *rising, *falling, torch.searchsorted(rising.values, wanted, side=side)

    example = torch.randn(3, 7).round(), torch.randn(3, 4).round()
    result = oracle.fix(Sparse(), example, backends="ort", dynamic=1, output=tmp_path)
    assert result and "search_by_counting" in str(result), str(result)


def test_a_rotary_embedding_in_complex_numbers_ships(warm, tmp_path):
    class Rotary(torch.nn.Module):
        def forward(self, x, angles):
            turns = torch.polar(torch.ones_like(angles), angles)
            return torch.view_as_real(torch.view_as_complex(x) * turns[:, None])

    example = torch.randn(5, 2, 4, 2), torch.randn(5, 4)
    result = oracle.fix(Rotary(), example, backends="ort", output=tmp_path)
    assert result and "unsqueeze_pairs" in str(result), str(result)


def test_a_map_and_a_branch_that_returns_its_input_ship(warm, tmp_path):
    from functorch.experimental import control_flow

    class Maps(torch.nn.Module):
        def forward(self, x):
            rows = control_flow.map(lambda row: row.cumsum(0), x)
            return torch.cond(x.sum() > 0, torch.sin, lambda each: each, [rows])

    result = oracle.fix(Maps(), torch.randn(3, 2), backends="ort", output=tmp_path)
    assert result and "unroll_map" in str(result), str(result)


def test_the_ops_of_torchvision_reach_the_worker(warm):
    torchvision = pytest.importorskip("torchvision")

    class Regions(torch.nn.Module):
        def forward(self, x):
            return torchvision.ops.roi_align(x, torch.tensor([[0, 0.3, 0.6, 4.1, 3.2]]), 2, 1.0, 2)

    oracle.assert_equivalent(Regions(), torch.randn(1, 2, 6, 6), backends="ort")
