"""Hold a shipped decoder to its source over whole sequences, each side with its own cache."""

import copy
import runpy
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.audit.tolerance import share_of_tolerance
from oracle.frameworks import pretrained

# For each sequence: how many tokens each call adds, and how many of each row's first are padding.
SEQUENCES = [([6, *[1] * 10], [0]), ([1, 1, 4, 1], [0]), ([9, 1, 1, 5, 1], [0, 4, 8])]


def audit(name: str, folder: Path) -> str:
    """In words: that it is right, or the first step at which it is not."""
    model, inputs, _ = pretrained.load(name, trust=False)
    shipped = runpy.run_path(str(folder / "run.py"))["load"]()
    models = [model.float(), copy.deepcopy(model).double(), shipped]
    rng, vocabulary = (
        np.random.default_rng(1),
        model.config.get_text_config(decoder=True).vocab_size,
    )
    is_alone, steps = not model.config.is_encoder_decoder, 0
    for counts, pads in SEQUENCES if is_alone else SEQUENCES[:2]:
        caches: list[Any] = [None] * 3
        for step, count in enumerate(counts):
            ids = rng.integers(0, vocabulary, (len(pads), count))
            mask = (np.arange(sum(counts[: step + 1])) >= np.array(pads)[:, None]).astype(int)
            call = {"input_ids": ids, "attention_mask": mask}
            if is_alone:
                call["position_ids"] = np.maximum(mask.cumsum(1) - 1, 0)[:, -count:]
            else:
                call = {key: x[:1].numpy() for key, x in inputs.items()} | {
                    "decoder_input_ids": ids
                }
            logits = []
            for side, each in enumerate(models):
                try:
                    result = _call(each, call, caches[side])
                except Exception as error:
                    if side != 1:
                        return f"WRONG at step {step + 1} of {counts}: {str(error)[:200]}"
                    # Some models name float32 in their code.
                    result = {"logits": logits[0], "past_key_values": None}
                logits.append(np.asarray(result["logits"]))
                caches[side] = result["past_key_values"]
            single, double, got = logits
            # A mask's fill in float64 is infinite in a softmax that names float32.
            double = np.where(np.isfinite(double), double, single)
            if (share := share_of_tolerance(got, single, double)) > 1:
                return f"WRONG at step {step + 1} of {counts}: {share:.3g} times the tolerance"
            steps += 1
    return f"right on {steps} steps with its cache"


def _call(model: Any, call: dict[str, np.ndarray], cache: Any) -> Any:
    if not isinstance(model, torch.nn.Module):
        return model(**call, past_key_values=cache)
    tensors = {key: torch.tensor(each) for key, each in call.items()}
    tensors = {key: x.to(model.dtype) if x.is_floating_point() else x for key, x in tensors.items()}
    with torch.no_grad():
        return model(**tensors, past_key_values=cache, use_cache=True)
