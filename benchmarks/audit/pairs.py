"""The models and routes of the audit. A model of `models.py` joins with one line of `MODELS`."""

from pathlib import Path

from .records import Axis, Pair

FILE = str(Path(__file__).parents[1] / "models.py")

ORT = ["torch.onnx.ort"]
EVERY_RUNTIME = [*ORT, "torch.tvm", "torch.openvino", "torch.executorch"]
LITERT = ["tf.tflite"]
# ExecuTorch plans its memory ahead, so it needs ranges. No other route is given any.
NEEDS_RANGES = ["torch.executorch"]

BATCH = Axis(0, (1, 4))
STATIC = ()
ONLY_BATCH = (BATCH,)
SEQUENCE = (BATCH, Axis(1, (1, 64)))
AUDIO = (BATCH, Axis(1, (400, 8000)))
IMAGE = (BATCH, Axis(2, (32, 96)), Axis(3, (32, 96)))
CHANNELS_LAST_IMAGE = (BATCH, Axis(1), Axis(2))

# A function of `models.py`, its dynamic axes, and its routes.
MODELS: list[tuple[str, tuple[Axis, ...], list[str]]] = [
    ("bert", SEQUENCE, EVERY_RUNTIME),
    ("roberta", SEQUENCE, ORT),
    ("distilbert", SEQUENCE, ORT),
    ("albert", SEQUENCE, ORT),
    ("electra", SEQUENCE, ORT),
    ("mpnet", SEQUENCE, ORT),
    ("gpt2", SEQUENCE, EVERY_RUNTIME),
    ("gpt_neox", SEQUENCE, ORT),
    ("llama", SEQUENCE, EVERY_RUNTIME),
    ("qwen2", SEQUENCE, ORT),
    ("gemma", SEQUENCE, ORT),
    ("phi", SEQUENCE, ORT),
    # ViT and CLIP reject any image size but their own.
    ("vit", ONLY_BATCH, EVERY_RUNTIME),
    ("clip_vision_model", ONLY_BATCH, ORT),
    ("dinov2", IMAGE, ORT),
    ("swin", IMAGE, ORT),
    ("convnext", IMAGE, EVERY_RUNTIME),
    ("regnet", IMAGE, EVERY_RUNTIME),
    ("poolformer", IMAGE, ORT),
    ("segformer", IMAGE, ORT),
    ("wav2vec2", AUDIO, EVERY_RUNTIME),
    ("hubert", AUDIO, ORT),
    ("mobilenet_v3_small", IMAGE, ORT),
    ("efficientnet_b0", IMAGE, ORT),
    ("shufflenet_v2_x0_5", IMAGE, ORT),
    ("squeezenet1_1", IMAGE, EVERY_RUNTIME),
    ("lraspp_mobilenet_v3_large", IMAGE, ORT),
    ("mobilevit_xxs", IMAGE, ORT),
    ("small_swin", IMAGE, ORT),
    ("minilm", SEQUENCE, ORT),
    ("resnet", IMAGE, ORT),
    ("distilgpt2", SEQUENCE, ORT),
    # A Keras model's axes are those that its `Input` leaves open.
    ("MobileNet", ONLY_BATCH, LITERT),
    ("MobileNetV2", ONLY_BATCH, LITERT),
    ("MobileNetV3Small", ONLY_BATCH, LITERT),
    ("keras_lstm", STATIC, LITERT),
    ("keras_attention", STATIC, LITERT),
    ("keras_pools", CHANNELS_LAST_IMAGE, LITERT),
    ("keras_masked_text", SEQUENCE, LITERT),
    ("keras_causal_conv", SEQUENCE, LITERT),
]


def _pair(name: str, axes: tuple[Axis, ...], route: str) -> Pair:
    if route not in NEEDS_RANGES:
        axes = tuple(Axis(each.index) for each in axes)
    return Pair(FILE, name, route, axes)


PAIRS = [_pair(name, axes, route) for name, axes, routes in MODELS for route in routes]
STATEFUL = str(Path(__file__).with_name("stateful.py"))
PAIRS += [
    Pair(STATEFUL, name, route, STATIC)
    for name in ("streaming_network", "windowed_attention")
    for route in EVERY_RUNTIME
]
PAIRS.append(Pair(STATEFUL, "stateful_gru", *LITERT, STATIC))
