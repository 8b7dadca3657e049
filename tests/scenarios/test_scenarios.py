"""Five common conversion failures. Each is put there on purpose, and must be caught.

They are in one file so that they share their workers, whose imports are most of the cost.
"""

import os
from pathlib import Path

import pytest

from oracle.backends import backends, routes
from oracle.discovery import catalogue
from oracle.errors import OracleError
from oracle.execute.options import Options
from oracle.findings.verify import why_unconfirmed
from oracle.generate.build import build
from oracle.generate.space import Space
from oracle.runs.matrix import Engine
from oracle.runs.plan import Task

FAULTY = Path(__file__).parent / "faulty"


class Bench:
    def __init__(self):
        found = [*catalogue.built_in(), *catalogue.find(FAULTY, [FAULTY / "faulty_specs.py"])]
        self.entries = {entry.spec.name: entry for entry in found}
        # With no time budget, failures are reported but not shrunk.
        self.engine = Engine(Options(examples=3, replay=False, pack=1, budget=0))

    def task(self, op, route, shapes="static"):
        return Task(self.entries[op], *routes()[route], shapes, "float32")

    def run(self, *cell):
        """Generated cases, as `pytest --backends` runs them."""
        return self.engine.run(self.task(*cell))

    def verdict(self, op, route, **params):
        runner = self.engine.runner(self.task(op, route))
        space = Space(runner.spec, runner.executor.route.source)
        return runner.verdict(build(space, space.pinned(params)))


@pytest.fixture(scope="module")
def bench():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(FAULTY)
        patch.setenv("PYTHONPATH", str(FAULTY), prepend=os.pathsep)
        backends.cache_clear(), routes.cache_clear()
        bench = Bench()
        yield bench
        bench.engine.close()
    backends.cache_clear(), routes.cache_clear()


def kinds(cell):
    return {finding.kind for finding in cell.findings}


def test_a_rewrite_that_is_not_equivalent_is_the_specs_fault(bench):
    cell = bench.run("wrong_rewrite", "torch").cell
    assert (cell.status, cell.findings) == ("broken", [])
    assert "the rewrite 'transposed' is not equivalent" in cell.error


def test_a_specs_own_rewrite_is_tried_on_its_findings(bench):
    (finding,) = bench.run("own_rewrite", "torch.coreml").cell.findings
    assert (finding.workarounds[0].rewrite, finding.workarounds[0].passed) == ("one_pixel", 3)


def test_ios14_refuses_grid_sample_and_takes_the_dense_matrix(bench):
    # The library's rewrites are tried only while the run has time left.
    engine = Engine(Options(examples=3, replay=False, pack=1, explain=0.001))
    engine.pool = bench.engine.pool
    cell = engine.run(bench.task("grid_sample_ios14", "torch.coreml")).cell
    assert cell.status == "unsupported"
    assert "target = iOS14" in cell.notes
    (workaround,) = cell.findings[0].workarounds
    assert (workaround.rewrite, workaround.tried, workaround.passed) == ("dense_matrix", 3, 3)


WARP = {"grid": "outside", "height": 4, "width": 4, "grid_height": 6, "grid_width": 6}
OPTIONS = [{"mode": "nearest"}, {"padding_mode": "border"}, {"align_corners": True}]


@pytest.mark.parametrize("option", OPTIONS, ids=str)
def test_a_custom_op_that_keeps_its_arguments_passes(bench, option):
    assert bench.verdict("custom_op_keeps", "torch.coreml", **WARP, **option).outcome == "pass"


def test_a_custom_op_that_drops_its_arguments_is_caught(bench):
    def outcome(option):
        return bench.verdict("custom_op_drops", "torch.coreml", **WARP, **option).outcome

    assert outcome({}) == "pass"
    assert [*map(outcome, OPTIONS)] == ["value"] * 3
    assert kinds(bench.run("custom_op_drops", "torch.coreml").cell) == {"value"}
    # The registration stayed in a worker of its own.
    assert bench.verdict("grid_sample_ios14", "torch.coreml").outcome == "unsupported"


def test_a_route_that_confuses_nhwc_with_nchw_is_caught(bench):
    assert kinds(bench.run("keras_upsample_conv", "faulty.layout").cell) == {"value"}
    assert bench.run("keras_upsample_conv", "tf").cell.status == "pass"
    # With one channel, as in the fixed example, the two layouts are the same bytes.
    assert bench.verdict("keras_upsample_conv", "faulty.layout", width=5).outcome == "pass"


def test_same_padding_for_the_wrong_size_is_caught(bench):
    assert bench.run("conv2d_same", "faulty.padding").cell.status == "pass"
    assert bench.run("conv2d_same", "faulty.padding", "dynamic").cell.findings
    # Traced at 4, which is padded by (0, 1); the other sizes, 1 and 7, need (1, 1).
    stem = {"dynamic": "sizes", "batch": 2, "kernel_size": 3, "stride": 2, "height": 4, "width": 4}
    # With one channel, tf2onnx now and then drops a Squeeze, which fails before the planted fault.
    verdict = bench.verdict("conv2d_same", "faulty.padding", **stem, channels=2, filters=3)
    assert verdict.failed and verdict.run > 0


def test_two_swapped_outputs_are_caught_and_named(bench):
    cell = bench.run("nested_outputs", "faulty.order").cell
    assert cell.status == "fail"
    assert all(each.message.startswith("output[0]['scores']") for each in cell.findings)


@pytest.mark.parametrize(
    ("route", "first", "second"),
    [("torch.tvm", "scores", "labels"), ("tf.onnx.tvm", "labels", "scores")],
)
def test_flattening_is_a_note_with_the_mapping(bench, route, first, second):
    verdict = bench.verdict("nested_outputs", route, length=3)
    assert verdict.outcome == "pass"
    (note,) = verdict.notes
    assert f"output[0]['{first}'] is result 0, output[0]['{second}'] is result 1" in note


@pytest.mark.parametrize(("channels", "groups"), [(304, 304), (6, 6), (6, 2)])
def test_the_pattern_fires_exactly_when_groups_equals_channels(bench, channels, groups):
    verdict = bench.verdict("depthwise_pattern", "torch.tvm", channels=channels, groups=groups)
    assert verdict.outcome == "pass"


def test_a_pattern_tied_to_304_groups_is_caught(bench, tmp_path):
    assert bench.verdict("tied_to_304", "torch.tvm", channels=304, groups=304).outcome == "pass"
    result = bench.run("tied_to_304", "torch.tvm")
    (finding,) = result.cell.findings
    assert (finding.kind, finding.stage) == ("structure", "transform")
    assert "the pass fuse_304 changed nothing" in finding.message
    (tmp_path / "repro.py").write_text(result.scripts[0])
    assert why_unconfirmed(tmp_path / "repro.py", finding) == ""


def test_a_pattern_that_fires_too_often_is_caught(bench):
    verdict = bench.verdict("too_eager", "torch.tvm", channels=6, groups=2)
    assert verdict.outcome == "structure"
    assert "the claim fused_if_depthwise is false" in verdict.message


def test_a_pass_without_a_claim_must_change_the_graph(bench):
    assert bench.verdict("no_claim", "torch.tvm", channels=6).outcome == "structure"
    assert bench.verdict("no_claim", "torch.tvm", channels=304).outcome == "pass"


def test_a_claim_that_gives_no_answer_is_the_specs_fault(bench):
    with pytest.raises(OracleError, match="must return True or False"):
        bench.verdict("vague_claim", "torch.tvm")
