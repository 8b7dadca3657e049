"""Models and inputs as users save them."""

import json
import runpy
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

pytestmark = pytest.mark.filterwarnings("ignore")
X = np.random.default_rng(0).standard_normal((2, 3))


def shapeless():
    text = "<ir_version: 9, opset_import: ['': 18]> g (float[] x) => (float[] y) { y = Tanh(x) }"
    onnx.save(onnx.parser.parse_model(text.replace("'", '"')), "net.onnx")
    return "net.onnx"


@pytest.mark.parametrize(
    ("file", "save"),
    [
        ("in.npz", lambda file: np.savez(file, X)),
        ("in.npy", lambda file: np.save(file, X)),
        ("in.pt", lambda file: torch.save(torch.tensor(X), file)),
        ("in.pt", lambda file: torch.save({"x": torch.tensor(X).bfloat16()}, file)),
    ],
)
def test_inputs_need_no_name_and_may_be_wider(check, file, save):
    save(file)
    assert check(shapeless(), "--inputs", file, backends="ort") == 0


def test_what_is_ambiguous_gets_its_cause(check):
    assert check(shapeless(), backends="ort") == 4 and "no declared shape" in check.complaint
    np.savez("two.npz", X, X)
    assert check("net.onnx", "--inputs", "two.npz", backends="ort") == 4
    assert "has 2 with no name, and the model takes x" in check.complaint
    np.save("pixels.npy", X.astype("uint8"))
    assert check("net.onnx", "--inputs", "pixels.npy", backends="ort") == 4
    assert "is uint8[2, 3]" in check.complaint
    torch.save(Path("not a tensor"), "object.pt")
    assert check("net.onnx", "--inputs", "object.pt", backends="ort") == 4
    assert "must hold a tensor" in check.complaint


@pytest.fixture
def bert(tmp_path):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2}
    config = transformers.BertConfig(
        vocab_size=50, num_hidden_layers=1, max_position_embeddings=512, **sizes
    )
    model = transformers.BertModel(config).eval()
    model.save_pretrained(tmp_path / "bert.v1")
    return model


def test_a_saved_folder_ships_with_its_usual_axes_and_names(check, bert):
    assert check("bert.v1", "-o", "ship", backends="ort", command="fix") == 0
    ids = np.random.default_rng(0).integers(0, 50, (3, 7))
    named = {"attention_mask": ids > 5, "token_type_ids": ids % 2}
    got = runpy.run_path("ship/torch.onnx.ort/run.py")["load"]()(ids, **named)
    expected = bert(torch.tensor(ids), **{name: torch.tensor(x) for name, x in named.items()})
    np.testing.assert_allclose(got["pooler_output"], expected.pooler_output.detach(), atol=1e-5)

    # An export by someone else may give only some of the outputs.
    names = ["input_ids", *named], ["last_hidden_state"]
    onnx.utils.extract_model("ship/torch.onnx.ort/model.onnx", "theirs.onnx", *names)
    assert check("theirs.onnx", "--against", "bert.v1", backends="") == 0
    assert "does not give the source's pooler_output" in check.out

    # Its table of positions may also have been cut short.
    theirs = onnx.load("theirs.onnx")
    (table,) = [each for each in theirs.graph.initializer if "position_embeddings" in each.name]
    table.CopyFrom(
        onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(table)[:100], table.name)
    )
    del theirs.graph.value_info[:]
    onnx.save(theirs, "short.onnx")
    assert check("short.onnx", "--against", "bert.v1", "--budget", "0", backends="") == 1


@pytest.mark.parametrize(
    "entries",
    [{"model_type": "mine", "auto_map": {"AutoModel": "mine.Net"}}, {"attn_implementation": "a/b"}],
)
def test_a_folder_that_names_code_needs_trust(check, bert, entries):
    file = Path("bert.v1/config.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | entries))
    assert check("bert.v1", backends="ort") == 4 and "--trust" in check.complaint


@pytest.fixture
def two_signatures(tmp_path):
    import tensorflow as tf

    module, spec = tf.Module(), [tf.TensorSpec([None, 3], name="x")]
    signatures = {
        "encode": tf.function(lambda x: tf.tanh(x), spec, autograph=False),
        "decode": tf.function(lambda x: x * x + 1, spec, autograph=False),
    }
    tf.saved_model.save(module, tmp_path / "saved", signatures)
    converter = tf.lite.TFLiteConverter.from_saved_model(str(tmp_path / "saved"))
    (tmp_path / "both.tflite").write_bytes(converter.convert())
    tf.saved_model.save(module, tmp_path / "encoder", signatures["encode"])


def test_each_signature_of_a_tflite_file_is_checked_by_its_name(check, two_signatures):
    def status(name, source="./saved"):
        named = ["--set", f"litert.signature={name}"] if name else []
        return check("both.tflite", "--against", source, "--budget", "0", *named, backends="")

    assert status("") == 4 and "litert.signature=NAME" in check.complaint
    assert status("encoded") == 4 and "encode" in check.complaint
    assert status("encode") == status("decode") == 0 and "only the signature decode" in check.out
    assert status("decode", "./encoder") == 1


def test_a_float_tflite_file_is_the_source_of_its_int8_form(check):
    import quantised_models
    import tensorflow as tf

    quantised_models.write_tflite(Path.cwd())
    function, example = quantised_models.tf_model()
    graphs = [function.get_concrete_function()]
    converter = tf.lite.TFLiteConverter.from_concrete_functions(graphs, tf.Module())
    Path("float.tflite").write_bytes(converter.convert())
    np.save("image.npy", example["x"])
    arguments = "--against", "float.tflite", "--inputs", "image.npy"
    assert check("good.tflite", *arguments, backends="") == 0
    assert check("small.tflite", *arguments, backends="") == 1 and "calibrat" in check.out.lower()
    assert check("float.tflite", *arguments, backends="") == 4
