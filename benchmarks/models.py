"""Real architectures for `oracle check`: false alarms, and errors of 0.1% that it catches.

    python benchmarks/models.py [NAME ...]
    oracle check benchmarks/models.py:minilm --backends ort,tvm,coreml

It needs torchvision, timm and transformers, which downloads the pretrained models. A torch model is
checked on ONNX Runtime, and on the tests' faulty backend, where one op's results are 0.1% too
large. A Keras model is checked on ONNX Runtime, and against a TFLite file in which one kernel is.
"""

import contextlib
import functools
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

SENTENCES = ["The cat sat on the mat today.", "The dog ran to the park today."]
PLANTED = Path(__file__).parents[1] / "tests" / "planted"

TEXT = {"vocab_size": 100, "hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
ENCODER = TEXT | {"intermediate_size": 128}
DECODER = ENCODER | {"num_key_value_heads": 2, "use_cache": False, "pad_token_id": 0}
VISION = {k: v for k, v in ENCODER.items() if k != "vocab_size"} | {"image_size": 32}
AUDIO = ENCODER | {"conv_dim": (32,) * 7, "num_conv_pos_embeddings": 16}
STAGES = {"hidden_sizes": [16, 32, 48, 64], "depths": [1, 1, 1, 1]}
# A `transformers` model type -> its input, the op that gets the error, and a small configuration.
# The op is the activation, or the convolution where the activation is a ReLU.
SMALL: dict[str, tuple[str, str, dict[str, Any]]] = {
    "bert": ("text", "gelu", ENCODER),
    "roberta": ("text", "gelu", ENCODER),
    "distilbert": ("text", "gelu", TEXT | {"hidden_dim": 128}),
    "albert": ("text", "tanh", ENCODER | {"embedding_size": 32}),
    "electra": ("text", "gelu", ENCODER | {"embedding_size": 32}),
    "mpnet": ("text", "gelu", ENCODER),
    "gpt2": ("text", "tanh", TEXT | {"use_cache": False}),
    "gpt_neox": ("text", "gelu", ENCODER | {"use_cache": False}),
    "llama": ("text", "silu", DECODER),
    "qwen2": ("text", "silu", DECODER),
    "gemma": ("text", "gelu", DECODER | {"head_dim": 16}),
    "phi": ("text", "tanh", DECODER),
    "vit": ("image", "gelu", VISION | {"patch_size": 8}),
    "dinov2": ("image", "gelu", VISION | {"patch_size": 8}),
    "clip_vision_model": ("image", "sigmoid", VISION | {"patch_size": 8}),
    "swin": (
        "image",
        "gelu",
        {
            "image_size": 32,
            "embed_dim": 24,
            "depths": [2, 1],
            "num_heads": [3, 3],
            "window_size": 4,
        },
    ),
    "convnext": ("image", "gelu", STAGES | {"layer_scale_init_value": 1.0}),
    "regnet": ("image", "conv2d", STAGES | {"groups_width": 8}),
    "poolformer": ("image", "gelu", STAGES | {"layer_scale_init_value": 1.0}),
    "segformer": ("image", "gelu", STAGES | {"num_attention_heads": [1, 2, 3, 4]}),
    "wav2vec2": ("audio", "gelu", AUDIO),
    "hubert": ("audio", "gelu", AUDIO),
}
PRETRAINED = {"minilm": "gelu", "resnet": "conv2d", "distilgpt2": "tanh"}
# From torchvision, or else from timm, with random weights -> the op that gets the error.
VISION_LIBRARIES = {
    "mobilenet_v3_small": "hardswish_",
    "efficientnet_b0": "silu_",
    "shufflenet_v2_x0_5": "conv2d",
    "squeezenet1_1": "conv2d",
    "lraspp_mobilenet_v3_large": "hardswish_",
    "mobilevit_xxs": "silu_",
    "small_swin": "gelu",
}
# The rewrites were written without trying these. `fix.py --unseen` runs them.
UNSEEN: dict[str, tuple[str, str, dict[str, Any]]] = {
    "deberta_v2": (
        "text",
        "",
        ENCODER
        | {"relative_attention": True, "position_buckets": 8, "pos_att_type": ["p2c", "c2p"]},
    ),
    "modernbert": ("text", "", ENCODER | {"pad_token_id": 0, "local_attention": 8}),
    "bloom": ("text", "", TEXT | {"use_cache": False}),
    "opt": ("text", "", TEXT | {"ffn_dim": 128, "word_embed_proj_dim": 64, "use_cache": False}),
    "gptj": ("text", "", TEXT | {"rotary_dim": 8, "use_cache": False}),
    "beit": ("image", "", VISION | {"patch_size": 8, "use_relative_position_bias": True}),
    "swinv2": SMALL["swin"],
    "wavlm": ("audio", "", AUDIO),
}
UNSEEN_VISION = ["edgenext_xx_small", "efficientvit_b0"]
# From `keras.applications`, and then two of our own.
APPLICATIONS = {
    "MobileNet": {"alpha": 0.25},
    "MobileNetV2": {"alpha": 0.35},
    "MobileNetV3Small": {},
}
KERAS = [*APPLICATIONS, "keras_lstm", "keras_attention"]


def tokens(name: str) -> dict[str, Any]:
    import transformers

    return dict(transformers.AutoTokenizer.from_pretrained(name)(SENTENCES, return_tensors="pt"))


def minilm() -> tuple[Any, Any]:
    import transformers

    name = "sentence-transformers/all-MiniLM-L6-v2"
    return transformers.AutoModel.from_pretrained(name).eval(), tokens(name)


def resnet() -> tuple[Any, Any]:
    import torch
    import transformers

    model = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    return model.eval(), torch.randn(1, 3, 224, 224)


def distilgpt2() -> tuple[Any, Any]:
    import transformers

    name = "distilbert/distilgpt2"
    model = transformers.AutoModelForCausalLM.from_pretrained(name, use_cache=False)
    return model.eval(), tokens(name)


def bert_base() -> tuple[Any, Any]:
    import transformers

    name = "google-bert/bert-base-uncased"
    return transformers.AutoModel.from_pretrained(name).eval(), tokens(name)


def large_encoder() -> tuple[Any, Any]:
    """2.2 GB of random weights, which is more than one protocol buffer holds."""
    import torch
    import transformers

    sizes = {"hidden_size": 2048, "intermediate_size": 8192, "num_attention_heads": 16}
    config = transformers.BertConfig(num_hidden_layers=10, vocab_size=20_000, **sizes)
    return transformers.BertModel(config).eval(), {"input_ids": torch.randint(20_000, (1, 8))}


def wav2vec2_base() -> tuple[Any, Any]:
    """At its full size, 378 MB, with random weights."""
    import torch
    import transformers

    return transformers.Wav2Vec2Model(transformers.Wav2Vec2Config()).eval(), torch.randn(1, 16000)


def small(name: str) -> tuple[Any, Any]:
    import torch
    import transformers

    kind, _, options = (SMALL | UNSEEN)[name]
    model = transformers.AutoModel.from_config(
        transformers.AutoConfig.for_model(name.replace("_v2", "-v2"), **options)
    )
    if kind == "text":
        mask = torch.tensor([[1] * 12, [1] * 9 + [0] * 3])
        return model.eval(), {"input_ids": torch.randint(3, 100, (2, 12)), "attention_mask": mask}
    return model.eval(), torch.randn((2, 3, 32, 32) if kind == "image" else (1, 4000))


def vision(name: str) -> tuple[Any, Any]:
    import timm
    import torch
    import torchvision

    if name == "small_swin":
        model = torchvision.models.SwinTransformer([4, 4], 24, [2, 2], [3, 3], [7, 7])
    elif name in torchvision.models.list_models():
        backbone = {"weights_backbone": None} if name.startswith("lraspp") else {}
        model = torchvision.models.get_model(name, weights=None, **backbone)
    else:
        model = timm.create_model(name)
    # With its initial statistics, an untrained model's outputs vanish.
    for each in model.modules():
        if isinstance(each, torch.nn.BatchNorm2d):
            each.momentum = 1.0
    with torch.no_grad():
        model.train()(torch.randn(16, 3, 64, 64))
    return model.eval(), torch.randn(1, 3, 64, 64)


def keras_model(name: str) -> Any:
    import keras
    import numpy as np

    keras.utils.set_random_seed(0)
    layers = keras.layers
    if name in APPLICATIONS:
        options = {"input_shape": (64, 64, 3), "include_top": False, "weights": None}
        model = getattr(keras.applications, name)(**options, **APPLICATIONS[name])
        # With its initial statistics, an untrained model's outputs vanish.
        for layer in model.layers:
            if isinstance(layer, layers.BatchNormalization):
                layer.momentum = 0.0
        model(np.random.randn(8, 64, 64, 3).astype("float32"), training=True)
        return model
    x = keras.Input((12, 16), batch_size=2)
    if name == "keras_lstm":
        y = layers.LSTM(32, return_sequences=True)(layers.Dense(16)(x))
    else:
        y = layers.Dense(16)(x)
        y = layers.LayerNormalization()(y + layers.MultiHeadAttention(4, 8)(y, y))
    return keras.Model(x, layers.Dense(8, activation="tanh")(y))


def keras_with_example(name: str) -> tuple[Any, Any]:
    import numpy as np

    model = keras_model(name)
    return model, np.random.randn(2, *model.input_shape[1:]).astype("float32")


def keras_pools() -> tuple[Any, Any]:
    """It takes any image that is large enough for its unpadded convolution and pool."""
    import keras
    import numpy as np

    layers = keras.layers
    x = keras.Input((None, None, 3))
    y = layers.MaxPooling2D()(layers.Conv2D(8, 3, activation="relu")(x))
    y = layers.SeparableConv2D(16, 3, strides=2, padding="same", activation="swish")(y)
    y = layers.AveragePooling2D(3, strides=2, padding="same")(y)
    y = layers.Dense(10)(layers.GlobalAveragePooling2D()(y))
    return keras.Model(x, y), np.random.rand(2, 32, 32, 3).astype("float32")


def keras_masked_text() -> tuple[Any, Any]:
    """The id 0 is padding, which the attention and the average leave out."""
    import keras
    import numpy as np

    layers = keras.layers
    x = keras.Input((None,), dtype="int32")
    y = layers.Embedding(100, 16, mask_zero=True)(x)
    y = layers.MultiHeadAttention(2, 8)(y, y)
    y = layers.Dense(4)(layers.GlobalAveragePooling1D()(y))
    return keras.Model(x, y), np.random.randint(1, 100, (2, 12), "int32")


def keras_causal_conv() -> tuple[Any, Any]:
    """Gated and dilated convolutions over a signal of any length, as in WaveNet."""
    import keras
    import numpy as np

    layers = keras.layers
    x = keras.Input((None, 4))
    y = layers.Conv1D(16, 1)(x)
    for dilation in (1, 2, 4):
        options = {"padding": "causal", "dilation_rate": dilation}
        gate = layers.Conv1D(16, 3, activation="sigmoid", **options)(y)
        y = y + gate * layers.Conv1D(16, 3, activation="tanh", **options)(y)
    return keras.Model(x, y), np.random.randn(2, 40, 4).astype("float32")


globals().update({name: functools.partial(keras_with_example, name) for name in KERAS})
globals().update({name: functools.partial(small, name) for name in SMALL | UNSEEN})
globals().update(
    {name: functools.partial(vision, name) for name in [*VISION_LIBRARIES, *UNSEEN_VISION]}
)
TORCH = [*SMALL, *VISION_LIBRARIES, *PRETRAINED]


def check_torch(name: str, folder: Path, run: Callable[..., Any]) -> list[Any]:
    Path(os.environ["PLANTED_OPS"]).write_text(
        (PRETRAINED | VISION_LIBRARIES).get(name) or SMALL[name][1]
    )
    return run(f"{__file__}:{name}", "ort,planted")


def check_keras(name: str, folder: Path, run: Callable[..., Any]) -> list[Any]:
    import tensorflow as tf

    model, source = keras_model(name), str(folder / "model.keras")
    model.save(source)
    kernels = [each for each in model.weights if each.path.endswith("kernel")]
    kernels[len(kernels) // 2].assign(kernels[len(kernels) // 2] * 1.001)
    with contextlib.redirect_stdout(sys.stderr):
        flatbuffer = tf.lite.TFLiteConverter.from_keras_model(model).convert()
    (folder / "wrong.tflite").write_bytes(flatbuffer)
    return [*run(source, "ort"), run(str(folder / "wrong.tflite"), None, against=source)[0]]


def main(names: list[str], root: str) -> None:
    sys.path.insert(0, str(PLANTED))
    os.environ["PYTHONPATH"] = os.pathsep.join([str(PLANTED), os.environ.get("PYTHONPATH", "")])
    os.environ["PLANTED_OPS"] = f"{root}/faults"
    from oracle.errors import UsageError
    from oracle.execute.pool import Pool
    from oracle.runs.check import check
    from oracle.runs.model_options import ModelOptions

    def run(model: str, backends: str | None, **options: Any) -> list[Any]:
        with tempfile.TemporaryDirectory() as folder:
            return check(ModelOptions(model, backends, budget=0, **options), folder, pool).cells

    pool = Pool({})
    pool.model("transformers.modeling_utils")
    for name in names or [*TORCH, *KERAS]:
        try:
            with tempfile.TemporaryDirectory() as folder:
                right, wrong = (check_keras if name in KERAS else check_torch)(
                    name, Path(folder), run
                )
        except UsageError as error:
            print(f"{name:<20} not checked: {error}", flush=True)
            continue
        problems = [each.message[:160] for each in right.findings] or right.notes[:1] * (
            right.status != "pass"
        )
        caught = (
            "caught"
            if wrong.silent
            else f"MISSED: {wrong.status}, at {wrong.worst:.0%} of the bound"
        )
        print(
            f"{name:<20} {right.status} at {right.worst:.0%} of the bound; {caught}",
            *problems,
            flush=True,
        )
    pool.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(sys.argv[1:], temporary)
