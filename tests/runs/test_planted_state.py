"""Faults that show only after a decoder's first call are caught, and their step is named."""

import numpy as np
import onnx
import onnxruntime
import pytest

import oracle

pytest.importorskip("transformers")
import generative_models

pytestmark = pytest.mark.filterwarnings("ignore")
COMMON = """
zero = Constant<value_ints = [0]>()
one = Constant<value_ints = [1]>()
two = Constant<value_ints = [2]>()
far = Constant<value_ints = [9999]>()
count = Shape<start = 1>(input_ids)
total = Shape<start = 1>(attention_mask)
seen = Sub(total, count)
is_later = Greater(seen, zero)
later = Cast<to = 7>(is_later)
"""
# Each takes the place of an input or an output, and computes `new` from `old`.
FAULTS = {
    "a frozen position": ("position_ids", "new = Sub(old, seen)"),
    "a position one off": ("position_ids", "new = Add(old, later)"),
    "a cache that is not written": ("present.1.key", "new = Slice(old, zero, count, two)"),
    "values that are written as zeros": (
        "present.1.value",
        "none = Sub(old, old)\nnew = Where(is_later, none, old)",
    ),
    "values that are read with the wrong sign": ("past_key_values.1.value", "new = Neg(old)"),
    "a window whose cache grows without bound": (
        "present.0.key",
        "back = Neg(count)\nlast = Slice(old, back, far, two)\n"
        "new = Concat<axis = 2>(window, last)",
    ),
    "a mask that does not grow": (
        "attention_mask",
        "back = Neg(count)\nlast = Slice(old, back, far, one)\n"
        "pads = Concat<axis = 0>(zero, seen, zero, zero)\nnew = Pad(last, pads)",
    ),
    "a mask that forgets earlier padding": ("attention_mask", "new = Max(old, later)"),
}
WINDOWS = {"a window one too short": -1, "a window one too long": 1}
IN_CI = ("a frozen position", "a window whose cache grows without bound")


def shipped(folder, window=generative_models.WINDOW):
    generative_models.windowed(folder / "source", window)
    assert oracle.fix(folder / "source", backends="ort", output=folder)
    return folder / "torch.onnx.ort" / "model.onnx"


@pytest.fixture(scope="module")
def right(tmp_path_factory):
    return shipped(tmp_path_factory.mktemp("decoder"))


def planted(file, name, text):
    model = onnx.load(file)
    graph, is_input = model.graph, any(each.name == name for each in model.graph.input)
    inner = "planted_new" if is_input else "planted_old"
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [inner if each == name else each for each in names]
    own = {"old" if is_input else "new": name, "window": "past_key_values.0.key"}
    own |= {each.name: each.name for each in graph.input}
    added = [*map(onnx.parser.parse_node, (COMMON + text).strip().splitlines())]
    for node in added:
        for names in (node.input, node.output):
            names[:] = [own.get(each, f"planted_{each}") for each in names]
    nodes = [*added, *graph.node] if is_input else [*graph.node, *added]
    graph.ClearField("node"), graph.ClearField("value_info"), graph.node.extend(nodes)
    onnx.save(model, "planted.onnx")


def first_call(file):
    session = onnxruntime.InferenceSession(file)
    feeds = {each.name: np.zeros((1, 2, 0, 4), "float32") for each in session.get_inputs()}
    ids = np.arange(4)[None]
    return session.run(
        None, feeds | {"input_ids": ids, "position_ids": ids, "attention_mask": ids**0}
    )


def test_the_right_file_passes(check, right):
    assert check(str(right), "--against", str(right.parents[1] / "source"), backends="") == 0


@pytest.mark.parametrize(
    "fault",
    [x if x in IN_CI else pytest.param(x, marks=pytest.mark.slow) for x in [*FAULTS, *WINDOWS]],
)
def test_a_fault_after_the_first_call_names_its_step(check, right, tmp_path, fault):
    if fault in FAULTS:
        planted(right, *FAULTS[fault])
    else:
        shipped(tmp_path, generative_models.WINDOW + WINDOWS[fault]).rename("planted.onnx")
    for one, other in zip(first_call("planted.onnx"), first_call(right), strict=True):
        np.testing.assert_allclose(one, other, atol=1e-5)
    source = str(right.parents[1] / "source")
    assert check("planted.onnx", "--against", source, "--budget=0", backends="") == 1
    # The first prompt is already as long as the window.
    assert ("on step 1 of" if fault in WINDOWS else "on step 2 of") in check.out
