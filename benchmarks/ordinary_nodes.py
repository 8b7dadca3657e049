"""The share of the nodes of real architectures that the rule for ordinary cases accepts.

It needs `transformers`, and downloads the pretrained models. Each is run on realistic inputs:
padded sentences, a normalised image or a tone with noise.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import torch
import transformers
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from oracle.judge.ordinary import why_edge_data

TEXT = (
    "sentence-transformers/all-MiniLM-L6-v2",
    "distilbert/distilbert-base-uncased",
    "distilbert/distilgpt2",
    "sentence-transformers/all-mpnet-base-v2",
    "google-t5/t5-small",
)
IMAGE = ("microsoft/resnet-50", "google/vit-base-patch16-224", "facebook/dinov2-small")
SPEECH = ("facebook/wav2vec2-base-960h", "openai/whisper-tiny")
SENTENCES = ["The model was converted and shipped on Tuesday, after a week of tests.", "It works."]


class Classifier(TorchDispatchMode):
    """Classes each ATen op that runs, from its arguments, inputs and outputs."""

    def __init__(self) -> None:
        super().__init__()
        self.reasons: Counter[str] = Counter()

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        def arrays(tree: Any) -> list[Any]:
            return [
                each.detach().numpy().copy() for each in tree_leaves(tree) if torch.is_tensor(each)
            ]

        inputs, result = arrays((args, kwargs)), op(*args, **kwargs or {})
        names = [each.name for each in op._schema.arguments]
        arguments = dict(zip(names, args, strict=False)) | (kwargs or {})
        # The contents of a new, uninitialised tensor are no result.
        outputs = [] if "empty" in str(op) else arrays(result)
        why = why_edge_data(arguments, inputs, outputs)
        self.reasons[why and f"{op}: {why}"] += 1
        return result


def models() -> Iterator[tuple[str, dict[str, Any]]]:
    for name in TEXT:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        inputs = dict(tokenizer(SENTENCES, padding=True, return_tensors="pt"))
        yield name, inputs | ({"decoder_input_ids": inputs["input_ids"]} if "t5" in name else {})
    smooth = torch.nn.functional.interpolate(torch.randn(1, 3, 14, 14), 224, mode="bilinear")
    yield from ((name, {"pixel_values": smooth + 0.1 * torch.randn_like(smooth)}) for name in IMAGE)
    sound = (0.3 * torch.sin(torch.arange(16000) * 0.17) + 0.02 * torch.randn(16000)).numpy()
    for name in SPEECH:
        extractor = transformers.AutoFeatureExtractor.from_pretrained(name)
        inputs = dict(extractor(sound, sampling_rate=16000, return_tensors="pt"))
        tokens = {"decoder_input_ids": torch.tensor([[50258, 50259, 50359]])}
        yield name, inputs | (tokens if "whisper" in name else {})


def main() -> None:
    torch.manual_seed(0)
    total: Counter[str] = Counter()
    for name, inputs in models():
        model = transformers.AutoModel.from_pretrained(name, use_kernels=False).eval()
        with torch.no_grad(), Classifier() as classifier:
            model(**inputs)
        print(f"{name}: {classifier.reasons['']} of {classifier.reasons.total()}", flush=True)
        total += classifier.reasons
    print(f"ordinary: {total['']} of {total.total()} nodes, {total[''] / total.total():.2%}")
    print(*(f"{count} edge: {why}" for why, count in total.most_common() if why), sep="\n")


if __name__ == "__main__":
    main()
