"""Each workaround on the page of a real run works exactly as the page prints it."""

import shlex
from pathlib import Path
from urllib.parse import urlencode

import torch
from torch.nn import functional

from oracle.cli import main
from oracle.report.store import read_matrix

SPECS = """
from oracle import Spec, Tensor

def area(kernel):
    return kernel * kernel

def inside(draw):
    return draw.rng.uniform(-1, 1, draw.values.shape)

def by_scaling(torch, p, x):
    return torch.nn.functional.avg_pool2d(x, p.kernel) * area(p.kernel)

sum_pool = Spec(
    "sum_pool",
    params={"kernel": (2,), "size": range(4, 9)},
    inputs=lambda p: {"x": Tensor((p.batch, 1, p.size, p.size))},
    torch=lambda torch, p, x: torch.nn.functional.avg_pool2d(x, p.kernel, divisor_override=1),
    rewrites={"by_scaling": {"torch": by_scaling}},
    error="average",
)
warp = Spec(
    "warp",
    params={"size": range(3, 7)},
    inputs=lambda p: {
        "x": Tensor((p.batch, 1, p.size, 4)),
        "grid": Tensor((p.batch, 3, 3, 2), weight=True, fill=inside),
    },
    torch=lambda torch, p, x, grid: torch.nn.functional.grid_sample(x, grid, align_corners=False),
    error="stable",
)
"""
MODELS = """
import torch
from torch.nn import functional

class Call(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)

def sum_pool():
    pool = lambda x: functional.avg_pool2d(x, 2, divisor_override=1)
    return Call(pool).eval(), torch.rand(2, 1, 4, 4)

def warp():
    sample = lambda x, grid: functional.grid_sample(x, grid, align_corners=False)
    return Call(sample).eval(), (torch.rand(2, 1, 4, 4), torch.rand(2, 3, 3, 2))
"""
REWRITES = """
from oracle import rewrite

@rewrite("aten.avg_pool2d")
def own_sums(op, x, kernel, *others):
    return op(x, kernel) * (kernel[0] * kernel[1])
"""


def printed_for(op, backend, pytester, tab, *options):
    """The workarounds of the op's static cell, each with the text that the page shows for it."""
    arguments = f"--backends={backend}", f"--oracle-ops={op}", "--oracle-examples=6", "-k=static"
    arguments += "--oracle-explain=0.001", "--oracle-set=tvm.pipeline=fused", *options
    assert pytester.runpytest_subprocess(*arguments).ret == 1
    (cell,) = [each for each in read_matrix(Path("reports/latest")).cells if each.findings]
    for finding in (each for each in cell.findings if each.ordinary):
        link = urlencode({"cell": cell.name, "finding": finding.cause})
        tab.goto(
            f"{Path('reports/latest/index.html').absolute().as_uri()}?{op}{id(finding)}#{link}"
        )
        tab.wait_for_selector(".finding[open] .rewrite")
        texts = tab.locator(".finding[open] .rewrite pre").all_inner_texts()
        yield from ((finding, *each) for each in zip(finding.workarounds, texts, strict=True))


def test_every_snippet_runs_as_it_is_printed(pytester, tab, monkeypatch):
    monkeypatch.delenv("PYTEST_ADDOPTS")
    pytester.makepyfile(**{"cases/mine": SPECS, "models": MODELS})
    whole = set()
    for op, backend in (("sum_pool", "ort"), ("warp", "tvm")):
        for finding, workaround, text in [*printed_for(op, backend, pytester, tab)]:
            assert workaround.tried >= finding.count
            whole |= {workaround.rewrite} if workaround.passed == workaround.tried else set()
            if text.startswith("oracle "):
                assert ("--set tvm.pipeline=fused" in text) == (backend == "tvm")
                assert main(shlex.split(text.replace("MODEL", f"models.py:{op}"))[1:]) == 0
            else:
                exec(text, scope := {})
                x = torch.rand(2, 1, 4, 4)
                expected = functional.avg_pool2d(x, 2, divisor_override=1)
                torch.testing.assert_close(scope["op"](x), expected)
    # A matrix for a constant grid would not serve the cases in which the grid is an input.
    assert whole == {"by_scaling", "avg_pool_padded", "gathers"}


def test_a_command_applies_the_users_own_rewrite(pytester, tab, monkeypatch, capsys):
    monkeypatch.delenv("PYTEST_ADDOPTS")
    pytester.makepyfile(**{"cases/mine": SPECS, "models": MODELS, "my rewrites": REWRITES})
    printed = printed_for("sum_pool", "ort", pytester, tab, "--oracle-rewrites=my rewrites.py")
    (text,) = {text for _, workaround, text in printed if workaround.rewrite == "own_sums"}
    capsys.readouterr()
    assert main(shlex.split(text.replace("MODEL", "models.py:sum_pool"))[1:]) == 0
    assert "own_sums" in capsys.readouterr().out
