"""Small generative models of `transformers`, with random weights."""

import torch
import transformers

DECODER = {"vocab_size": 60, "hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2}
DECODER |= {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 80}
# Weights that are large enough for each position to matter.
DECODER |= {"initializer_range": 0.3, "eos_token_id": None, "bos_token_id": None}
WINDOW = 10


def saved(model, folder):
    model.eval().save_pretrained(folder)
    return model


def windowed(folder, window=WINDOW):
    """Its first layer has a sliding window, and its second attends to all."""
    torch.manual_seed(0)
    kinds = ["sliding_attention", "full_attention"]
    options = {"use_sliding_window": True, "sliding_window": window, "layer_types": kinds}
    return saved(
        transformers.Qwen2ForCausalLM(transformers.Qwen2Config(**DECODER, **options)), folder
    )


def t5(folder):
    torch.manual_seed(0)
    sizes = {"d_model": 16, "d_kv": 4, "d_ff": 16, "num_layers": 1, "num_decoder_layers": 2}
    config = transformers.T5Config(vocab_size=60, num_heads=2, decoder_start_token_id=0, **sizes)
    return saved(transformers.T5ForConditionalGeneration(config), folder)


def whisper(folder):
    torch.manual_seed(0)
    sizes = {"d_model": 8, "num_mel_bins": 4, "max_source_positions": 12, "vocab_size": 60}
    for part in ("encoder", "decoder"):
        sizes |= {f"{part}_layers": 1, f"{part}_attention_heads": 2, f"{part}_ffn_dim": 8}
    tokens = {f"{name}_token_id": 1 for name in ("pad", "bos", "eos", "decoder_start")}
    config = transformers.WhisperConfig(**sizes, **tokens, max_target_positions=48)
    return saved(transformers.WhisperForConditionalGeneration(config), folder)


def opt(folder):
    """Given no positions, it does not count padding."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "ffn_dim": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.OPTConfig(
        vocab_size=60, init_std=0.3, max_position_embeddings=64, **sizes
    )
    return saved(transformers.OPTForCausalLM(config), folder)
