"""Model types of transformers' `AutoModel`, drawn by a seed, and saved at a small size."""

import random
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from oracle.frameworks import pretrained

# Only sizes change. Every flag keeps its default.
SIZES = {
    64: "hidden_size d_model n_embd dim emb_dim embedding_size projection_dim",
    128: "intermediate_size d_ff ffn_dim encoder_ffn_dim decoder_ffn_dim hidden_dim n_inner",
    2: "num_hidden_layers num_layers n_layer n_layers encoder_layers decoder_layers "
    "num_decoder_layers num_experts_per_tok n_group topk_group",
    4: "num_attention_heads num_key_value_heads num_heads n_head n_heads encoder_attention_heads "
    "decoder_attention_heads",
    8: "num_experts num_local_experts n_routed_experts",
    16: "head_dim d_kv rotary_dim",
    32: "moe_intermediate_size shared_expert_intermediate_size",
}
MOST_PARAMETERS = 40e6


def shrink(config: Any) -> None:
    for size, names in SIZES.items():
        for name in (each for each in names.split() if type(vars(config).get(each)) is int):
            setattr(config, name, min(size, getattr(config, name)))
    for name in ("layer_types", "mlp_layer_types"):
        if isinstance(vars(config).get(name), list):
            setattr(config, name, getattr(config, name)[: config.num_hidden_layers])
    for name in config.sub_configs:
        if getattr(config, name, None) is not None:
            shrink(getattr(config, name))


def drawn(seed: int) -> Iterator[tuple[str, str]]:
    """Each type with its folder. It has none if the small model is too large, or does not run."""
    import torch
    import transformers
    from transformers.models.auto.modeling_auto import MODEL_MAPPING_NAMES

    for name in random.Random(seed).sample(sorted(MODEL_MAPPING_NAMES), len(MODEL_MAPPING_NAMES)):
        with tempfile.TemporaryDirectory() as temporary:
            folder = str(Path(temporary, name))
            try:
                shrink(config := transformers.AutoConfig.for_model(name))
                with torch.device("meta"):
                    if (
                        transformers.AutoModel.from_config(config).num_parameters()
                        > MOST_PARAMETERS
                    ):
                        raise MemoryError
                torch.manual_seed(0)
                transformers.AutoModel.from_config(config).save_pretrained(folder)
                model, inputs, _ = pretrained.load(folder, trust=False)
                with torch.no_grad():
                    model(**inputs)
            except Exception:
                folder = ""
            yield name, folder
