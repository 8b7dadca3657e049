"""Model types of transformers' `AutoModel`, drawn by a seed, and saved at a small size."""

import random
import tempfile
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from oracle.frameworks import pretrained

# Only sizes change. Every flag keeps its default.
SIZES = {
    64: "hidden_size d_model n_embd dim emb_dim embedding_size projection_dim",
    112: "image_size",
    1000: "vocab_size vocab_size_per_layer_input unpadded_vocab_size",
    128: "intermediate_size d_ff ffn_dim encoder_ffn_dim decoder_ffn_dim hidden_dim n_inner",
    2: "num_hidden_layers num_layers n_layer n_layers encoder_layers decoder_layers "
    "num_decoder_layers num_experts_per_tok n_group topk_group",
    4: "num_attention_heads num_key_value_heads num_heads n_head n_heads encoder_attention_heads "
    "decoder_attention_heads",
    8: "num_experts num_local_experts n_routed_experts",
    16: "head_dim d_kv rotary_dim",
    32: "moe_intermediate_size shared_expert_intermediate_size",
}
# Some types tie a size to one that is not listed, so fewer of them change in turn.
CHOICES = [SIZES, SIZES.keys() - {2}, SIZES.keys() - {112}, {2, 8, 112, 128, 1000}, {112}]
TYPES = {
    "AutoModel": "MODEL_MAPPING_NAMES",
    "AutoModelForCausalLM": "MODEL_FOR_CAUSAL_LM_MAPPING_NAMES",
}
MOST_PARAMETERS, MOST_INPUTS = 40e6, 1e6


def shrink(config: Any, sizes: Collection[int] = SIZES) -> None:
    own = vars(config)
    for size in sizes:
        for name in (each for each in SIZES[size].split() if type(own.get(each)) is int):
            setattr(config, name, min(size, own[name]))
    for name in (each for each in own if each.endswith("_token_id") and 1000 in sizes):
        # A special token must be in the smaller vocabulary.
        if type(own[name]) is int:
            setattr(config, name, own[name] % 1000)
    for name in ("layer_types", "mlp_layer_types"):
        if isinstance(own.get(name), list):
            setattr(config, name, own[name][: config.num_hidden_layers])
    for name in config.sub_configs:
        if getattr(config, name, None) is not None:
            shrink(getattr(config, name), sizes)


def drawn(
    seed: int, only: Sequence[str] = (), auto: str = "AutoModel"
) -> Iterator[tuple[str, str]]:
    """Each type with its folder. It has none if no small model runs on the inputs that it gets."""
    from transformers.models.auto import modeling_auto

    names = sorted(getattr(modeling_auto, TYPES[auto]))
    for name in only or random.Random(seed).sample(names, len(names)):
        with tempfile.TemporaryDirectory() as temporary:
            folder = str(Path(temporary, name))
            runs = any(save(name, sizes, folder, auto) for sizes in CHOICES)
            yield name, folder if runs else ""


def save(name: str, sizes: Collection[int], folder: str, auto: str = "AutoModel") -> bool:
    """Whether the model is small, and runs."""
    import torch
    import transformers

    build = getattr(transformers, auto).from_config
    try:
        shrink(config := transformers.AutoConfig.for_model(name), sizes)
        with torch.device("meta"):
            if build(config).num_parameters() > MOST_PARAMETERS:
                return False
        torch.manual_seed(0)
        build(config).save_pretrained(folder)
        model, inputs, _ = pretrained.load(folder, trust=False)
        if sum(each.numel() for each in inputs.values()) > MOST_INPUTS:
            return False
        with torch.no_grad():
            model(**inputs)
    except Exception:
        return False
    return True
