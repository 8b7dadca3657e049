"""Each rewrite is held to the op itself, on the cases that the oracle generates for its specs."""

import functools
import os
import tempfile
import traceback

import pytest

from oracle.discovery import catalogue
from oracle.frameworks.reference import compute_reference
from oracle.generate.build import build
from oracle.generate.coverage import select
from oracle.generate.points import candidates
from oracle.generate.space import DYNAMIC, Space
from oracle.judge.compare import compare
from oracle.judge.ordinary import why_edge
from oracle.rewrites.editors import EDITORS
from oracle.rewrites.library import MODULES, rewrites_for
from oracle.route import Job
from oracle.stages import tf_model, to_onnx, torch_model

# For every rewrite, on all its specs: REWRITE_PACKS=2 REWRITE_SEED=5 pytest tests/rewrites
PACKS, SEED = int(os.environ.get("REWRITE_PACKS", 0)), int(os.environ.get("REWRITE_SEED", 0))
PACK, CASES = (8 if PACKS else 3), 32 + 8 * PACKS
SPECS = {each.spec.name: each.spec for each in catalogue.built_in()}
# One of each module, since all of them take minutes.
SLICE = [
    *("drop_no_op", "explicit_cast", "gelu_by_formula", "variance_by_sums", "index_by_one_gather"),
    *("vector_as_matrix", "avg_pool_padded", "resize_by_axis", "tf.select_same_padding"),
    *("onnx.select_auto_pad", "both_sides", "bits_by_signs", "cdist_by_subtracting"),
    *("rfft_by_matmul", "scatter_a_cut_source", "tf.function_by_formula", "tf.divide_exactly"),
    *("tf.scatter_by_comparing", "tf.einsum_by_summing", "tf.resize_by_axis"),
]
# Their ops turn up only once torch has decomposed those of the spec.
WITHIN_DECOMPOSITIONS = ("lower_rank", "repeat_by_expanding", "fill_constant")
REWRITES = {
    name if graph == "aten" else f"{graph}.{name}": each
    for graph in MODULES
    for name, each in rewrites_for(graph).items()
}
# No spec has their ops. `test_op_libraries.py` holds them to models that do.
del REWRITES["python_implementation"], REWRITES["experts_by_gather"], REWRITES["unroll_map"]
del (
    REWRITES["running_extreme_by_pairs"],
    REWRITES["search_by_counting"],
    REWRITES["unsqueeze_pairs"],
)
# No spec's call is exported so. `test_sampled_bugs.py` has models that are.
del REWRITES["onnx.always_squeeze"], REWRITES["onnx.topk_by_slicing"]
del REWRITES["one_channel_in_plain_order"]
del REWRITES["spectrum_by_matmul"], REWRITES["spectrogram_by_matmul"]
# No spec draws their dtypes or arguments, so `test_edge_values.py` has them.
del REWRITES["small_integers_widened"], REWRITES["elu_unscaled"]


@functools.cache
def points_of(name, source, is_dynamic):
    space = Space(SPECS[name], source)
    allowed = {"precision": ["float32"], "dynamic": DYNAMIC[1:] if is_dynamic else DYNAMIC[:1]}
    return space, select(
        space, candidates(space, SEED, allowed, lambda p: p["batch"]), CASES
    ).points


def packs_of(name, source):
    """One graph holds several ordinary cases, as in a run. Static and dynamic packs take turns."""
    # tf2onnx refuses some cases, and each would spoil its pack.
    size = PACK if source == "torch" else 1
    for start in range(0, CASES, size):
        for is_dynamic in (source == "tf", source != "tf"):
            space, points = points_of(name, source, is_dynamic)
            cases = [build(space, point) for point in points[start : start + size]]
            pairs = [(case, compute_reference(SPECS[name], case, source, False)) for case in cases]
            pairs = [pair for pair in pairs if not pair[1].missing and not why_edge(*pair)]
            if pack := [each for each in pairs if len(each[0].runs) == len(pairs[0][0].runs)]:
                job = Job([case for case, _ in pack], SPECS[name].call(source).function, {})
                yield job, [reference for _, reference in pack]


def torch_graph(job):
    torch_model.EXPORT.speed_up()
    program = torch_model.EXPORT.run(torch_model.MODULE.run(None, job), job)
    return EDITORS["torch"].apply(program, [], None)


def tf_function(job):
    return tf_model.TRACE.run(tf_model.FUNCTION.run(None, job), job)


def tf_graph(job):
    return tf_function(job).get_concrete_function().graph.as_graph_def()


def onnx_graph(job):
    import onnx

    with tempfile.TemporaryDirectory() as job.folder:
        return onnx.load(to_onnx.FROM_TF.run(tf_function(job), job))


def run_torch(program, job, run):
    return torch_model.runner(program.module(check_guards=False))(job.arrays(run))


def run_tf(definition, job, run):
    from oracle.frameworks.tf_models import FrozenModel

    return [*FrozenModel(definition).run(dict(enumerate(job.arrays(run)))).values()]


def run_onnx(model, job, run):
    from onnx.reference import ReferenceEvaluator

    return ReferenceEvaluator(model).run(None, dict(zip(job.names, job.arrays(run), strict=True)))


GRAPHS = {
    "aten": ("torch", "torch", torch_graph, run_torch),
    "tf": ("tf", "tf", tf_graph, run_tf),
    "onnx": ("tf", "onnx", onnx_graph, run_onnx),
}


def failures(run, model, job, references):
    found = set()
    for index in range(len(job.cases[0].runs)):
        outputs = iter(run(model, job, index))
        for case, reference in zip(job.cases, references, strict=True):
            expected = reference.runs[index]
            verdict = compare(expected, [next(outputs) for _ in expected], {})
            found |= {(repr(case.params), verdict.message)} if verdict.failed else set()
    return found


def calls_of(rewrite, editor, model):
    own = [(call, why_not) for op, call, why_not in editor.nodes(model) if rewrite.takes(op)]
    return [call for call, why_not in own if not why_not(rewrite)]


@pytest.mark.parametrize("name", REWRITES)
def test_a_rewrite_states_its_limits_its_cost_and_its_specs(name):
    rewrite = REWRITES[name]
    assert rewrite.summary and rewrite.cost and rewrite.specs and SPECS.keys() >= {*rewrite.specs}


@pytest.mark.parametrize("name", REWRITES if PACKS else SLICE)
def test_a_rewrite_is_equivalent_on_generated_cases(name):
    rewrite, replaced = REWRITES[name], []
    source, kind, make, run = GRAPHS[rewrite.graph]
    for spec in rewrite.specs if PACKS else rewrite.specs[:1]:
        proved = 0
        for job, references in packs_of(spec, source):
            try:
                model = make(job)
                # What torch's own export gets wrong is not the rewrite's doing.
                before = failures(run, model, job, references)
            except Exception:
                traceback.print_exc()
                continue
            calls = calls_of(rewrite, EDITORS[kind], model)
            if not calls and name in WITHIN_DECOMPOSITIONS:
                model = model.run_decompositions()
                calls = calls_of(rewrite, EDITORS[kind], model)
            if calls:
                model = EDITORS[kind].apply(
                    model, [(rewrite, calls)], lambda *x: replaced.append(x)
                )
                assert failures(run, model, job, references) <= before, spec
                if (proved := proved + 1) >= PACKS:
                    break
    assert replaced, "it applied to no case"
    print(f"{name}: {len(replaced)} nodes")
