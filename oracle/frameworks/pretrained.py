"""A model of `transformers`, from its folder or the Hub, with inputs for it."""

import inspect
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from oracle.core.model import Dynamic, InputPlan
from oracle.errors import UsageError
from oracle.generate.model_inputs import as_example
from oracle.judge.exceptions import summary

HUB = "hf:"
# Of two lengths, so that one is padded.
TEXTS = ["A small model can be checked in a few seconds on any machine.", "The cat sat down."]
TEXT_INPUTS = ("input_ids", "attention_mask", "token_type_ids")
# The inputs whose second axis is a length.
SEQUENCES = (*TEXT_INPUTS, "decoder_input_ids", "input_values")
SAMPLING_RATE, IMAGE_SIZE, TOKENS = 16_000, 224, 12


def is_pretrained(name: str) -> bool:
    folder = Path(name).expanduser()
    # A SavedModel may have a configuration beside it too.
    is_saved = (folder / "config.json").is_file() and not (folder / "saved_model.pb").exists()
    return name.startswith(HUB) or is_saved


def load(name: str, trust: bool) -> tuple[Any, dict[str, Any], list[Dynamic]]:
    """The model in the class that it was saved from, its inputs, and their usual dynamic axes."""
    import torch
    import transformers

    place, options = _place(name, trust)
    # Weights that the checkpoint lacks are random.
    torch.manual_seed(0)
    try:
        saved, _ = transformers.PreTrainedConfig.get_config_dict(
            place, local_files_only=options["local_files_only"]
        )
        if not trust:
            _refuse_code(name, saved)
        config = transformers.AutoConfig.from_pretrained(place, **options)
        classes: list[Any] = [
            getattr(transformers, each, None) for each in config.architectures or ()
        ]
        is_model = (
            classes
            and inspect.isclass(classes[0])
            and issubclass(classes[0], transformers.PreTrainedModel)
        )
        model = (
            (classes[0] if is_model else transformers.AutoModel)
            .from_pretrained(place, **options)
            .eval()
        )
    except UsageError:
        raise
    except Exception as error:
        raise UsageError(f"cannot load {name} with transformers: {summary(error)}") from None
    inputs = _inputs(model, place, options)
    if not inputs:
        raise UsageError(
            f"{name} takes {model.main_input_name}, which is not text, an image or audio: "
            "pass module:function, which returns it with its inputs"
        )
    if "input_ids" not in inputs:
        # Only texts need a second, which is padded. Each probe is as large as the example.
        inputs = {name: each[:1] for name, each in inputs.items()}
    # Text beside an image has a batch of its own, or stands for a fixed number of patches.
    has_lengths = "pixel_values" not in inputs
    dynamic = [Dynamic("", 0)] + [Dynamic(x, 1) for x in inputs if x in SEQUENCES and has_lengths]
    if "input_features" in inputs:
        dynamic = [each for each in dynamic if each.input != "attention_mask"]
    return model, inputs, dynamic


def texts_of(rows: list[list[int]], name: str, trust: bool) -> list[str]:
    """The ids themselves, for a model with no tokenizer."""
    with suppress(Exception):
        import transformers

        place, options = _place(name, trust)
        tokenizer = transformers.AutoTokenizer.from_pretrained(place, **options)
        if len(tokenizer) > max(map(max, rows)):
            return [*map(tokenizer.decode, rows)]
    return [" ".join(map(str, each)) for each in rows]


def _place(name: str, trust: bool) -> tuple[str, dict[str, Any]]:
    is_on_the_hub = name.startswith(HUB)
    place = name.removeprefix(HUB) if is_on_the_hub else str(Path(name).expanduser())
    return place, {"trust_remote_code": trust, "local_files_only": not is_on_the_hub}


def fitted(
    example: dict[str, Any], usual: list[Dynamic], plan: InputPlan
) -> tuple[dict[str, Any], InputPlan]:
    """The user's inputs, or a converted file, say which inputs there are. So do the user's axes."""
    named = plan.inputs[0] if plan.inputs else plan.converted.inputs if plan.converted else {}
    if plan.inputs and isinstance(as_example(plan.inputs[0]), dict):
        example = dict(plan.inputs[0])
    elif named and named.keys() <= example.keys():
        example = {name: each for name, each in example.items() if name in named}
    usual = [each for each in usual if each.input in ("", *example)]
    return example, plan if plan.dynamic or plan.converted else replace(plan, dynamic=usual)


def _refuse_code(name: str, config: dict[str, Any]) -> None:
    import transformers

    has_code = "auto_map" in config and config.get("model_type") not in transformers.CONFIG_MAPPING
    # An implementation with a slash in its name is fetched from the Hub, and run.
    fetches = any("/" in json.dumps(x) for key, x in _items(config) if "_implementation" in key)
    if has_code or fetches:
        raise UsageError(
            f"{name} was not loaded: its configuration names code to run. If you trust its "
            "author, pass --trust (in Python, trust=True)"
        )


def _items(config: dict[str, Any]) -> list[tuple[str, Any]]:
    inner = (each for each in config.values() if isinstance(each, dict))
    return [*config.items(), *(item for each in inner for item in _items(each))]


def _inputs(model: Any, place: str, options: dict[str, Any]) -> dict[str, Any]:
    """From the model's own preprocessors, or else from its configuration."""
    import torch

    config, taken = model.config, inspect.signature(model.forward).parameters
    main = model.main_input_name
    wanted = {x for x, each in taken.items() if each.default is each.empty} | {str(main)}
    if hasattr(model, "get_text_features") and not hasattr(model, "language_model"):
        # As CLIP does, it compares a text with an image or a sound.
        wanted |= {"input_ids", "pixel_values", "input_features"}
    inputs: dict[str, Any] = {}
    for name, make in MAKERS.items():
        if name in wanted and name in taken:
            inputs |= {k: v for k, v in make(config, place, options).items() if k in taken}
    if inputs and config.is_encoder_decoder and "decoder_input_ids" in taken:
        vocabulary = config.get_text_config(decoder=True).vocab_size
        inputs["decoder_input_ids"] = torch.randint(min(vocabulary, 1000), (len(TEXTS), 5))
    return inputs


def _text(config: Any, place: str, options: dict[str, Any]) -> dict[str, Any]:
    import torch
    import transformers

    vocabulary = config.get_text_config().vocab_size
    with suppress(Exception):
        tokenizer = transformers.AutoTokenizer.from_pretrained(place, **options)
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        tokens = dict(tokenizer(TEXTS, padding=True, return_tensors="pt"))
        # A folder with no tokenizer's files gives one that knows no word.
        if len(tokens["input_ids"].unique()) > 8 and tokens["input_ids"].max() < vocabulary:
            return tokens
    mask = (torch.arange(TOKENS) < torch.tensor([[TOKENS], [TOKENS - 3]])).long()
    inputs = {"input_ids": torch.randint(3, vocabulary, mask.shape), "attention_mask": mask}
    has_pairs = getattr(config, "type_vocab_size", 0) == 2
    return inputs | ({"token_type_ids": torch.zeros_like(mask)} if has_pairs else {})


def _image(config: Any, place: str, options: dict[str, Any]) -> dict[str, Any]:
    import torch
    import transformers

    with suppress(Exception):
        processor = transformers.AutoImageProcessor.from_pretrained(place, **options)
        rng = np.random.default_rng(0)
        # Blocks of colour under noise, so that there are edges as well as texture.
        blocks = rng.integers(0, 200, (len(TEXTS), 8, 8, 3)).repeat(32, 1).repeat(32, 2)
        images = (blocks + rng.integers(0, 56, blocks.shape)).astype("uint8")
        return dict(processor([*images], return_tensors="pt"))
    vision = getattr(config, "vision_config", None) or getattr(config, "encoder", config)
    size = getattr(vision, "image_size", None) or IMAGE_SIZE
    sizes = (size, size) if isinstance(size, int) else tuple(size)
    frames = [vision.num_frames] if getattr(vision, "num_frames", None) else []
    channels = getattr(vision, "num_channels", 3)
    return {"pixel_values": torch.randn(len(TEXTS), *frames, channels, *sizes)}


def _audio(config: Any, place: str, options: dict[str, Any]) -> dict[str, Any]:
    import torch
    import transformers

    with suppress(Exception):
        extractor = transformers.AutoFeatureExtractor.from_pretrained(place, **options)
        rate = extractor.sampling_rate
        # A second of two rising tones, with some noise.
        tones = [np.sin(np.linspace(0, 1, rate) ** 2 * 2000 * pitch) for pitch in (1, 2)]
        clips = 0.3 * np.array(tones) + 0.05 * np.random.default_rng(0).standard_normal((2, rate))
        return dict(extractor([*clips.astype("float32")], sampling_rate=rate, return_tensors="pt"))
    bins = getattr(config, "num_mel_bins", None)
    if bins and hasattr(config, "max_source_positions"):
        return {"input_features": torch.randn(len(TEXTS), bins, 2 * config.max_source_positions)}
    if bins and hasattr(config, "max_length"):
        return {"input_values": torch.randn(len(TEXTS), config.max_length, bins)}
    return {"input_values": torch.randn(len(TEXTS), SAMPLING_RATE // 2)}


# By the input that a model needs.
MAKERS = {
    "input_ids": _text,
    "pixel_values": _image,
    "input_values": _audio,
    "input_features": _audio,
}
