"""Keras, TensorFlow and ONNX files run no code and touch no other file."""

import contextlib
import json
import re
import zipfile
from pathlib import Path

import h5py
import keras
import numpy as np
import onnx
import pytest
import tensorflow as tf
from onnx import TensorProto, helper
from tensorflow.core.protobuf import saved_model_pb2

from oracle.errors import UsageError
from oracle.frameworks.formats import require_safe

pytestmark = pytest.mark.filterwarnings("ignore")
SPEC = tf.TensorSpec((2,))


def refusal(file):
    with pytest.raises(UsageError, match="pass --trust") as caught:
        require_safe(file)
    return str(caught.value)


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sequential(*layers):
    keras.utils.set_random_seed(0)
    return keras.Sequential([keras.Input((3,), 2), keras.layers.Dense(2), *layers])


@pytest.mark.parametrize("file", ["net.keras", "net.h5"])
def test_a_lambda_runs_only_if_it_is_trusted(check, tmp_path, file):
    marker = tmp_path / "marker"
    # Keras stores a lambda's code, and cannot restore a value that it closes over.
    function = eval(f"lambda x: open({str(marker)!r}, 'w').close() or x")
    sequential(keras.layers.Lambda(function)).save(file)
    marker.unlink()
    assert check(file, backends="ort", command="scan") == 4
    assert "Lambda layer" in check.complaint and not marker.exists()
    assert check(file, "--trust", backends="ort", command="scan") == 0 and marker.exists()


def test_keras_own_functions_and_a_loss_of_the_users_pass():
    model = sequential(keras.layers.Lambda(keras.activations.gelu), keras.layers.Dropout(0.1))
    model.compile(loss=lambda right, got: right - got)
    model.save("net.keras")
    require_safe("net.keras")
    assert keras.saving.load_model("net.keras", compile=False).output_shape == (2, 2)


@pytest.mark.parametrize(
    ("layer", "words"),
    [
        ({"module": "os", "class_name": "function", "config": "system"}, "the module 'os'"),
        ({"module": "keras.utils", "class_name": "function", "config": "get_file"}, "keras.utils"),
        ({"class_name": "TFSMLayer", "config": {"filepath": "other"}}, "loads a SavedModel"),
        ({"class_name": "TorchModuleWrapper", "config": {}}, "pickled module"),
        ({"class_name": "StringLookup", "config": {"vocabulary": "words.txt"}}, "words.txt"),
        ({"class_name": "Lambda", "config": {"function_type": "lambda"}}, "Lambda layer"),
    ],
)
def test_a_config_that_reaches_outside_is_refused(layer, words):
    config = json.dumps({"class_name": "Sequential", "config": {"layers": [layer]}})
    with zipfile.ZipFile("net.keras", "w") as archive:
        archive.writestr("config.json", config)
    with h5py.File("net.h5", "w") as file:
        file.attrs["model_config"] = config
    assert words in refusal("net.keras") and words in refusal("net.h5")


@pytest.mark.parametrize("kind", ["link", "storage", "virtual"])
def test_weights_in_another_file_are_refused(kind):
    with h5py.File("net.h5", "w") as file:
        layer = file.create_group("layer")
        if kind == "link":
            layer["kernel"] = h5py.ExternalLink("other.h5", "/")
        elif kind == "storage":
            layer.create_dataset("kernel", (1,), "f4", external=[("other.bin", 0, 4)])
        else:
            layout = h5py.VirtualLayout((1,), "f4")
            layout[:] = h5py.VirtualSource("other.h5", "kernel", (1,))
            layer.create_virtual_dataset("kernel", layout)
    with zipfile.ZipFile("net.keras", "w") as archive:
        archive.writestr("config.json", "{}")
        archive.write("net.h5", "model.weights.h5")
    for name in ("net.h5", "net.keras"):
        assert "'layer/kernel' is read from another file" in refusal(name)


EFFECTS = {
    "WriteFile": lambda x: tf.io.write_file("marker", "text"),
    "ReadFile": lambda x: tf.io.read_file("marker"),
    "PyFunc": lambda x: tf.numpy_function(np.sin, [x], tf.float32),
    "PrintV2": lambda x: tf.print(x, output_stream="file://marker"),
    "SaveV2": lambda x: tf.raw_ops.SaveV2(
        prefix="marker", tensor_names=["x"], shape_and_slices=[""], tensors=[x]
    ),
    "RestoreV2": lambda x: tf.raw_ops.RestoreV2(
        prefix="marker", tensor_names=["x"], shape_and_slices=[""], dtypes=[tf.float32]
    ),
}


def save_with(effect):
    """As a SavedModel and as a graph, with the effect inside a function that the model calls."""
    module = tf.Module()
    module.weight = tf.Variable([1.0, 2.0])

    @tf.function(autograph=False)
    def inner(x):
        effect(x)

    def call(x):
        inner(x)
        return x * module.weight

    module.call = tf.function(call, [SPEC], autograph=False)
    tf.saved_model.save(module, "saved", signatures=module.call)
    graph = module.call.get_concrete_function().graph.as_graph_def()
    Path("graph.pb").write_bytes(graph.SerializeToString())


@pytest.mark.parametrize("op", EFFECTS)
def test_a_tensorflow_op_that_reaches_outside_is_refused(op):
    save_with(EFFECTS[op])
    assert repr(op) in refusal("saved") and repr(op) in refusal("graph.pb")


def test_a_saved_models_own_checkpoint_and_a_print_pass():
    save_with(tf.print)
    require_safe("saved")
    require_safe("graph.pb")
    assert b"SaveV2" in Path("saved/saved_model.pb").read_bytes()


def test_a_saved_model_of_tensorflow_1_may_only_restore_its_own_checkpoint():
    def save(folder, effect):
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            x, weight = tf.compat.v1.placeholder(tf.float32, (2,)), tf.Variable([1.0, 2.0])
            with tf.control_dependencies([effect(x)]):
                y = x * weight
            session.run(weight.initializer)
            tf.compat.v1.saved_model.simple_save(session, folder, {"x": x}, {"y": y})

    save("ordinary", tf.identity)
    require_safe("ordinary")
    save("saves", EFFECTS["SaveV2"])
    assert "'SaveV2'" in refusal("saves")
    file = Path("ordinary/saved_model.pb")
    model = saved_model_pb2.SavedModel.FromString(file.read_bytes())
    saver = model.meta_graphs[0].saver_def
    saver.restore_op_name = saver.save_tensor_name
    file.write_bytes(model.SerializeToString())
    assert re.search("SaveV2|MergeV2Checkpoints", refusal("ordinary"))


def test_every_tensorflow_op_that_takes_a_place_is_refused():
    place = re.compile(r"file(_?name|_pattern|$)|(^|_)path$|^prefix|dir$|url|uri$|address|^token$")
    only_text = {"ShardedFilename", "ShardedFilespec"}
    passed, registry = [], tf.Graph()
    for name in filter(re.compile("[A-Z]").match, dir(tf.raw_ops)):
        op = registry.op_def_for_type(name)
        if any(place.search(each.name) for each in [*op.input_arg, *op.attr]):
            graph = tf.compat.v1.GraphDef(node=[{"op": name}])
            Path("graph.pb").write_bytes(graph.SerializeToString())
            with contextlib.suppress(UsageError):
                require_safe("graph.pb")
                passed.append(name)
    assert set(passed) <= only_text


def external(location, name="w"):
    tensor = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=[1], data_location="EXTERNAL")
    tensor.external_data.add(key="location", value=location)
    return tensor


def onnx_file(nodes=(), **parts):
    Path("model").mkdir(exist_ok=True)
    model = helper.make_model(helper.make_graph(nodes, "g", [], [], **parts))
    Path("model/net.onnx").write_bytes(model.SerializeToString())
    return "model/net.onnx"


@pytest.mark.parametrize("location", ["../other", "{}/other", "link", "in/../../other"])
def test_onnx_data_outside_the_models_folder_is_refused(tmp_path, location):
    Path("other").write_bytes(bytes(4))
    constant = helper.make_node("Constant", [], ["w"], value=external(location.format(tmp_path)))
    branch = helper.make_graph([constant], "branch", [], [])
    file = onnx_file([helper.make_node("If", ["c"], ["y"], then_branch=branch)])
    Path("model/link").symlink_to(tmp_path / "other")
    with pytest.raises(UsageError, match="is outside its folder"):
        require_safe(file)


def test_onnx_data_and_code_that_a_runtime_would_load_are_refused():
    sparse = onnx.SparseTensorProto(values=external("beside"))
    assert "in another folder" in refusal(onnx_file(sparse_initializer=[sparse]))
    node = helper.make_node("EPContext", [], ["y"], domain="com.microsoft")
    assert "'EPContext'" in refusal(onnx_file([node]))


@pytest.mark.parametrize("how", ["manifest", "program", "link", "nothing"])
def test_a_package_that_points_out_of_itself_is_refused(how):
    folder = Path("net.mlpackage/Data/apple")
    folder.mkdir(parents=True)
    weights = "../../../secret" if how == "program" else "weights/weight.bin"
    (folder / "model.mlmodel").write_bytes(f"\n@model_path/{weights}\x10".encode())
    place = "../../secret" if how == "manifest" else "apple/model.mlmodel"
    manifest = {"itemInfoEntries": {"id": {"path": place}}}
    Path("net.mlpackage/Manifest.json").write_text(json.dumps(manifest))
    if how == "link":
        (folder / "weights").symlink_to(Path.cwd())
    if how == "nothing":
        require_safe("net.mlpackage")
    else:
        assert "outside the package" in refusal("net.mlpackage")
