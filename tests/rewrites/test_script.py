"""`fix.py`, given another model than the one that it was made for, applies or says why not."""

import runpy

import numpy as np
import onnx
import pytest
import torch
from torch.export import Dim
from torch.nn import functional as F

from oracle.core.change import Change
from oracle.rewrites.editors import EDITORS
from oracle.rewrites.library import rewrites_for
from oracle.rewrites.script import fix_script

pytestmark = pytest.mark.filterwarnings("ignore")
RESIZE = "aten._upsample_bilinear2d_aa.vec"


def script_for(source, original, folder, name, call):
    """The function `fix` of a script that makes one change."""
    editor, reached, log = EDITORS[source], [], {}
    rewrites = rewrites_for(editor.graph)
    if original is not None:
        model = editor.apply(original, [], lambda place, site: None)
        editor.apply(model, [(rewrites[name], [call])], lambda place, site: None, log)
        reached = [{op: [*nodes.values()] for op, nodes in log.items()}]
    change = Change(name, call.partition("(")[0], (call,), "", "", 0, "", "")
    text = fix_script(source, [[change]], True, rewrites, reached)
    assert "import oracle" not in text and "from oracle" not in text
    (folder / "fix.py").write_text(text)
    return runpy.run_path(str(folder / "fix.py"))["fix"]


def refused(fix, model, name):
    with pytest.raises(
        ValueError, match=f"The change {name} does not apply.*Run `oracle fix`"
    ) as x:
        fix(model)
    return str(x.value)


class Each(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, inputs):
        return [self.function(x) for x in inputs]


def exported(function, *inputs, dynamic=None):
    return torch.export.export(Each(function), ([*inputs],), dynamic_shapes=dynamic and [dynamic])


def resize(x):
    return F.interpolate(x, (12, 12), mode="bilinear", antialias=True)


def images(*sizes):
    return torch.rand(1, 2, *sizes, generator=torch.Generator().manual_seed(0))


@pytest.fixture(scope="module", params=["with the original", "without it"])
def fix_resize(request, tmp_path_factory):
    original = exported(resize, images(32, 32)) if request.param == "with the original" else None
    folder = tmp_path_factory.mktemp("script")
    return script_for("torch", original, folder, "resize_by_axis", f"{RESIZE}(4-d float32)")


def test_it_applies_at_another_size(fix_resize):
    x = images(480, 640)
    program = fix_resize(exported(resize, x))
    assert RESIZE not in [str(node.target) for node in program.graph.nodes]
    torch.testing.assert_close(program.module()([x])[0], resize(x))


def test_it_raises_for_another_dtype_a_dynamic_size_or_another_op(fix_resize):
    x = images(32, 32)
    assert "leaves" in refused(fix_resize, exported(resize, x.double()), "resize_by_axis")
    dynamic = exported(resize, x, dynamic=[{3: Dim.DYNAMIC}])
    assert "leaves" in refused(fix_resize, dynamic, "resize_by_axis")
    assert f"no {RESIZE}" in refused(fix_resize, exported(torch.relu, x), "resize_by_axis")


def test_it_may_leave_only_the_nodes_that_it_left_in_the_original(tmp_path):
    def rolls(*shapes, dynamic):
        # The rewrite does not apply to an axis of a dynamic size.
        axes = [{0: Dim.DYNAMIC} if place in dynamic else {} for place in range(len(shapes))]
        return exported(lambda x: x.roll(1, 0), *map(torch.ones, shapes), dynamic=axes)

    name, call = "roll_by_slicing", "aten.roll.default(1-d float32)"
    fix = script_for("torch", rolls(3, 3, 3, dynamic=[1]), tmp_path, name, call)
    left = [str(node.target) for node in fix(rolls(5, 5, 5, dynamic=[1])).graph.nodes]
    assert left.count("aten.roll.default") == 1
    assert "at roll_2." in refused(fix, rolls(3, 3, 3, dynamic=[2]), name)
    assert "at roll." in refused(fix, rolls((3, 3), 3, 3, dynamic=[1]), name)
    assert "at roll_1." in refused(fix, rolls(3, 3, 3, 3, dynamic=[1]), name)
    assert "aten.roll" not in str(fix(rolls(3, 3, dynamic=[])).graph)


def test_the_script_of_an_onnx_model(tmp_path):
    def model(first, second="float", op="Abs"):
        text = f"""<ir_version: 10, opset_import: ["": 20]>
            g ({first}[3] x, {second}[3] y) => ({first}[3] u, {second}[3] v)
            {{ a = {op}(x)  u = Add(a, a)  b = {op}(y)  v = Add(b, b) }}"""
        return onnx.parser.parse_model(text)

    name = "break_onnx_pattern"
    fix = script_for("onnx", model("float"), tmp_path, name, "onnx.Abs")
    assert [node.op_type for node in fix(model("double")).graph.node].count("Neg") == 4
    assert "at b." in refused(fix, model("float", "uint8"), name)
    assert "no onnx.Abs" in refused(fix, model("float", op="Relu"), name)


def test_the_script_of_a_tensorflow_function(tmp_path):
    import tensorflow as tf

    def model(first, second="float32", op=tf.abs):
        specs = [tf.TensorSpec([3], first), tf.TensorSpec([3], second)]
        return tf.function(lambda x, y: (op(x) * 2, op(y) * 2), specs, autograph=False)

    name, original = "break_tf_pattern", model("float32").get_concrete_function().graph
    fix = script_for("tf", original.as_graph_def(), tmp_path, name, "tf.Abs")
    mended, x = fix(model("float64")), np.array([-1, 0, 2], "float32")
    assert [op.type for op in mended.get_concrete_function().graph.get_operations()].count(
        "Maximum"
    ) == 2
    assert mended(x.astype("float64"), x)[1].numpy().tolist() == [2, 0, 4]
    assert "at Abs_1." in refused(fix, model("float32", "int32"), name)
    assert "no tf.Abs" in refused(fix, model("float32", op=tf.exp), name)
