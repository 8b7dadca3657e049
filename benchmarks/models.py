"""Public models for `oracle check`. They need `transformers`, which downloads them.

oracle check benchmarks/models.py:minilm --backends ort,tvm,coreml
"""

from typing import Any

import torch
import transformers

SENTENCES = ["The cat sat on the mat today.", "The dog ran to the park today."]


def tokens(name: str) -> dict[str, Any]:
    return dict(transformers.AutoTokenizer.from_pretrained(name)(SENTENCES, return_tensors="pt"))


def minilm() -> tuple[Any, Any]:
    name = "sentence-transformers/all-MiniLM-L6-v2"
    return transformers.AutoModel.from_pretrained(name).eval(), tokens(name)


def resnet() -> tuple[Any, Any]:
    model = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    return model.eval(), torch.randn(1, 3, 224, 224)


def distilgpt2() -> tuple[Any, Any]:
    name = "distilbert/distilgpt2"
    model = transformers.AutoModelForCausalLM.from_pretrained(name, use_cache=False)
    return model.eval(), tokens(name)
