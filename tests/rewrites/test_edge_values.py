"""Each rewrite gives torch's result in float16, and on infinite, empty and other edge inputs."""

import math

import pytest
import torch
from torch.nn import functional as F

from oracle.rewrites.editors import EDITORS
from oracle.rewrites.library import rewrites_for

REWRITES = rewrites_for("aten")
INF, LOWEST = math.inf, torch.finfo(torch.float32).min
# Their squares overflow float16, or vanish in it.
WIDE = torch.tensor([[400, -1, 2, 1], [6e4, -6e4, 3e4, 5], [1e-4, 3e-4, -2e-4, 0]]).half()
SWEEP = torch.cat([WIDE.flatten(), torch.linspace(-12, 12, 97).half()])
GAIN = torch.tensor([0.5, 2, -3]).half()
SIGNED = torch.tensor([0.0, -0.0, 1, -1, 1e-30, -1e30, INF, -INF, math.nan])
BYTES = torch.arange(256, dtype=torch.uint8)
attention = F.scaled_dot_product_attention


def normal(*sizes):
    return torch.randn(sizes, generator=torch.Generator().manual_seed(sum(sizes)))


def with_infinities(*sizes):
    """One is in a corner of the first channel, and one is in the middle of the last."""
    x = normal(1, 2, *sizes)
    x[(0, 0, *[0 for _ in sizes])] = x[(0, 1, *[size // 2 for size in sizes])] = -INF
    return x


HEADS = normal(1, 2, 4, 4)
MIXED = torch.tensor([[-INF, LOWEST, LOWEST, -INF], [-INF] * 4, [0, LOWEST, -INF, 1], [LOWEST] * 4])
GRID = normal(1, 6, 6, 2)
FLAT = torch.full((1, 1, 4, 4), 3e4).half()
CASES = {
    "layer norm": ("layer_norm_by_means", lambda x: F.layer_norm(x, [4]), WIDE),
    "group norm": ("group_norm_by_means", lambda x: F.group_norm(x, 3, GAIN, GAIN), WIDE[None]),
    "instance norm": ("instance_norm_by_means", F.instance_norm, WIDE[None]),
    "running statistics": (
        "instance_norm_by_means",
        lambda x: F.instance_norm(x, GAIN * 2e4, GAIN.abs() * 100, use_input_stats=False),
        WIDE[None],
    ),
    "variance": ("variance_by_sums", lambda x: x.var(1, correction=0), WIDE),
    "deviation": ("variance_by_sums", lambda x: x.std(1, correction=1), WIDE),
    "log_softmax": ("log_softmax_by_shifting", lambda x: x.log_softmax(1), WIDE),
    "round up": ("round_by_scaling", lambda x: x.round(decimals=3), SWEEP),
    "round down": ("round_by_scaling", lambda x: x.round(decimals=-1), SWEEP * 20.5),
    "alpha": ("explicit_alpha", lambda x: torch.sub(x, x, alpha=2), SWEEP),
    "large divisor": ("explicit_cast", torch.div, SWEEP, torch.tensor(1e6)),
    "small factor": ("explicit_cast", torch.mul, SWEEP, torch.tensor(1e-8)),
    "large integers": ("explicit_cast", torch.div, SWEEP, torch.tensor([100000])),
    "large addend": ("explicit_cast", torch.add, SWEEP, torch.tensor(7e4)),
    "comparison": ("explicit_cast", torch.lt, SWEEP, torch.tensor(400.1)),
    "sum of floats": ("explicit_cast", lambda x: x.sum(1, dtype=torch.float32), WIDE.abs()),
    "gelu": ("gelu_by_formula", lambda x: F.gelu(x, approximate="tanh"), SWEEP),
    "spectrum": ("spectrum_by_matmul", lambda x: torch.fft.rfft(x).abs(), normal(2, 6)),
    "spectrogram": (
        "spectrogram_by_matmul",
        lambda x: torch.stft(x, 4, 2, window=GAIN.float()[[0, 1, 2, 0]], return_complex=True).abs(),
        normal(2, 12),
    ),
    "wrapping sum": ("small_integers_widened", torch.add, BYTES, BYTES.flip(0) // 2 + 99),
    "wrapping product": ("small_integers_widened", lambda x: x * x * -3, BYTES.view(torch.int8)),
    "wrapping negation": ("small_integers_widened", torch.neg, BYTES.view(torch.int16)),
    "mixed signs": ("small_integers_widened", torch.sub, BYTES, BYTES.view(torch.int8)),
    "selu": ("selu_by_elu", F.selu, SWEEP),
    "scaled elu": ("elu_unscaled", lambda x: torch.ops.aten.elu(x, 1.5, 0.75, 0.5), SWEEP),
    "logsigmoid": ("stable_logsigmoid", F.logsigmoid, SWEEP),
    "logsigmoid of limits": ("stable_logsigmoid", F.logsigmoid, SIGNED),
    "log1p": ("accurate_log1p", torch.log1p, SWEEP),
    "log1p of limits": ("accurate_log1p", torch.log1p, SIGNED),
    "expm1": ("accurate_expm1", torch.expm1, SWEEP),
    "softplus": ("explicit_threshold", lambda x: F.softplus(x, 3, 2), SWEEP),
    "atan2": ("atan2_by_quadrant", torch.atan2, SIGNED[:, None], SIGNED),
    "atan2 in float16": ("atan2_by_quadrant", torch.atan2, SWEEP[:, None], SWEEP),
    "large quotients": (
        "divide_as_integers",
        lambda x, y: x.div(y, rounding_mode="trunc"),
        torch.tensor([[2**40 + 1], [-(2**30) - 5], [6], [-1], [0]]),
        torch.tensor([3, -3, 7]),
    ),
    "scattered mean": (
        "scatter_mean_by_sums",
        lambda x: x.scatter_reduce(0, torch.tensor([0, 0, 2]), x * 2, "mean", include_self=False),
        WIDE[0],
    ),
    "addmm": (
        "addmm_by_parts",
        lambda x: torch.addmm(GAIN, x, x.T, alpha=2**-20),
        WIDE,
    ),
    "window sums": ("avg_pool_padded", lambda x: F.avg_pool2d(x, 3, 1, 1, False, True, 5), FLAT),
    "large scores": ("attention_by_matmul", lambda x: attention(x, x, x), HEADS.half() * 300),
    "mixed mask": ("attention_by_matmul", lambda x, m: attention(x, x, x, m), HEADS, MIXED),
    "mixed mask in float16": (
        "attention_by_matmul",
        lambda x, m: attention(x, x, x, m),
        HEADS.half(),
        torch.where(MIXED == LOWEST, -65504, MIXED).half(),
    ),
    "bool mask": ("attention_by_matmul", lambda x, m: attention(x, x, x, m), HEADS, MIXED >= 0),
    "empty axis": ("pad_by_joining", lambda x: F.pad(x, [1, 2, 1, 0], value=3), normal(2, 0)),
    "emptied axis": ("pad_by_joining", lambda x: F.pad(x, [-2, 0, 1, 1]), normal(0, 2)),
    "resize in float16": (
        "resize_by_axis",
        lambda x: F.interpolate(x, (5, 7), mode="bilinear"),
        WIDE[None, None].abs(),
    ),
    "pool of infinities": (
        "resize_by_axis",
        lambda x: F.adaptive_avg_pool2d(x, (3, 4)),
        with_infinities(7, 9),
    ),
    "warp in float16": (
        "gathers",
        lambda x, grid: F.grid_sample(x, grid, align_corners=True),
        normal(1, 1, 65, 65).half(),
        (GRID * 64).round().half() / 128,
    ),
}
for mode, antialias in (("nearest", False), ("bilinear", False), ("bilinear", True)):
    CASES[f"{mode} resize of infinities, antialias {antialias}"] = (
        "resize_by_axis",
        lambda x, mode=mode, aa=antialias: F.interpolate(x, (5, 13), mode=mode, antialias=aa),
        with_infinities(12, 9),
    )
for mode, padding in (("nearest", "zeros"), ("bilinear", "border"), ("bicubic", "zeros")):

    def warp(x, grid=GRID, mode=mode, padding=padding):
        return F.grid_sample(x, grid, mode, padding, align_corners=False)

    CASES[f"{mode} warp of infinities"] = ("gathers", warp, with_infinities(6, 7), GRID)
    CASES[f"fixed {mode} warp of infinities"] = ("dense_matrix", warp, with_infinities(6, 7))


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def rewritten(name, function, inputs, dynamic=None):
    editor, rewrite, replaced = EDITORS["torch"], REWRITES[name], []
    program = torch.export.export(Function(function), inputs, dynamic_shapes=dynamic)
    ops = [str(node.target) for node in program.graph.nodes if rewrite.takes(str(node.target))]
    program = editor.apply(program, [(rewrite, ops)], lambda *change: replaced.append(change))
    assert replaced, "the rewrite did not apply"
    return program.module(check_guards=False)


@pytest.mark.parametrize("case", CASES)
def test_a_rewrite_gives_torchs_result(case):
    name, function, *inputs = CASES[case]
    inputs = tuple(each.clone() for each in inputs)
    result = rewritten(name, function, inputs)(*inputs)
    # Some of torch's float16 kernels round a partial result too, so allow for two roundings.
    rtol = 2 * torch.finfo(torch.float16).eps if result.dtype == torch.float16 else 1.3e-6
    torch.testing.assert_close(result, function(*inputs), rtol=rtol, atol=1e-5, equal_nan=True)


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("avg_pool_padded", lambda x: F.avg_pool2d(x, (3, 2), (2, 3), 1, True, True, 1)),
        ("adaptive_pool_by_windows", lambda x: F.adaptive_avg_pool2d(x, (3, 7))),
        ("antialias_by_windows", lambda x: F.interpolate(x, 7, mode="bilinear", antialias=True)),
        (
            "antialias_by_windows",
            lambda x: F.interpolate(x, None, (0.6, 1.7), "bicubic", antialias=True),
        ),
    ],
)
def test_a_rewrite_for_dynamic_sizes_holds_at_other_sizes(name, function):
    axes = dict.fromkeys((2, 3), torch.export.Dim.DYNAMIC)
    module = rewritten(name, function, (normal(1, 2, 20, 17),), {"inputs": (axes,)})
    for sizes in [(4, 5), (5, 6), (7, 7), (21, 14), (64, 99)]:
        x = normal(1, 2, *sizes)
        torch.testing.assert_close(module(x), function(x))
    x = with_infinities(20, 17)
    torch.testing.assert_close(module(x), function(x), equal_nan=True)
