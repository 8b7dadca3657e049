"""The share of the nodes of real architectures that the rule for ordinary cases accepts.

It needs `transformers`, and downloads the pretrained models. Each is run on realistic inputs:
padded sentences, a normalised image or a tone with noise.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from typing import Any

import torch
import transformers

from oracle.judge.ordinary import why_edge_data
from oracle.stages.torch_private import argument_names, flatten

TEXT = (
    "sentence-transformers/all-MiniLM-L6-v2",
    "distilbert/distilbert-base-uncased",
    "distilbert/distilgpt2",
    "sentence-transformers/all-mpnet-base-v2",
    "google-t5/t5-small",
)
IMAGE = ("microsoft/resnet-50", "google/vit-base-patch16-224", "facebook/dinov2-small")
SPEECH = ("facebook/wav2vec2-base-960h", "openai/whisper-tiny")
# The rule was adjusted on the ten above, and not on these. Two are pretrained; the others have
# random weights.
OTHER_TEXT = ("FacebookAI/roberta-base", "google/flan-t5-small")
SMALL = {"num_hidden_layers": 2, "hidden_size": 192, "num_attention_heads": 4}
RANDOM = {
    "llama": SMALL | {"intermediate_size": 512},
    "albert": SMALL | {"intermediate_size": 512},
    "electra": SMALL,
    "deit": SMALL,
    "hubert": SMALL,
    "swin": {},
    "convnext": {},
    "mobilenet_v2": {},
}
SENTENCES = ["The model was converted and shipped on Tuesday, after a week of tests.", "It works."]


class Classifier(torch.fx.Interpreter):
    """Classes each node of an exported graph, from its arguments, inputs and outputs."""

    def __init__(self, module: Any) -> None:
        super().__init__(module)
        self.reasons: Counter[str] = Counter()

    def run_node(self, node: Any) -> Any:
        def arrays(tree: Any) -> list[Any]:
            return [x.detach().numpy().copy() for x in flatten(tree) if torch.is_tensor(x)]

        if not hasattr(node.target, "namespace"):
            return super().run_node(node)
        args, kwargs = self.fetch_args_kwargs_from_env(node)
        inputs, result = arrays((args, kwargs)), super().run_node(node)
        arguments = dict(zip(argument_names(node.target), args, strict=False)) | kwargs
        # Of several outputs, only those that the model reads: batch norm has two empty ones.
        read = (
            [result[user.args[1]] for user in node.users] if isinstance(result, tuple) else result
        )
        if outputs := arrays(read):
            why = why_edge_data(arguments, inputs, outputs)
            self.reasons[why and f"{node.target}: {why}"] += 1
        return result


def models(held_out: bool) -> Iterator[tuple[str, dict[str, Any]]]:
    for name in OTHER_TEXT if held_out else TEXT:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        inputs = dict(tokenizer(SENTENCES, padding=True, return_tensors="pt"))
        yield name, inputs | ({"decoder_input_ids": inputs["input_ids"]} if "t5" in name else {})
    smooth = torch.nn.functional.interpolate(torch.randn(1, 3, 14, 14), 224, mode="bilinear")
    image = {"pixel_values": smooth + 0.1 * torch.randn_like(smooth)}
    sound = (0.3 * torch.sin(torch.arange(16000) * 0.17) + 0.02 * torch.randn(16000)).numpy()
    if held_out:
        tokens = {
            "input_ids": torch.randint(3, 9999, (2, 12)),
            "attention_mask": torch.ones(2, 12).tril(8).long(),
        }
        kinds = {
            "llama": tokens,
            "albert": tokens,
            "electra": tokens,
            "hubert": {"input_values": torch.tensor(sound)[None]},
        }
        yield from ((name, kinds.get(name, image)) for name in RANDOM)
        return
    yield from ((name, image) for name in IMAGE)
    for name in SPEECH:
        extractor = transformers.AutoFeatureExtractor.from_pretrained(name)
        inputs = dict(extractor(sound, sampling_rate=16000, return_tensors="pt"))
        tokens = {"decoder_input_ids": torch.tensor([[50258, 50259, 50359]])}
        yield name, inputs | (tokens if "whisper" in name else {})


def main() -> None:
    torch.manual_seed(0)
    total: Counter[str] = Counter()
    for name, inputs in models(held_out="--held-out" in sys.argv):
        if name in RANDOM:
            config = transformers.AutoConfig.for_model(name, **RANDOM[name])
            model = transformers.AutoModel.from_config(config)
        else:
            model = transformers.AutoModel.from_pretrained(name, use_kernels=False)
        # As models are exported for shipping. An unfilled key-value cache is an empty tensor.
        for part in model.modules():
            if hasattr(part, "config"):
                part.config.use_cache = False
        with torch.no_grad():
            program = torch.export.export(model.eval(), (), inputs).run_decompositions({})
            classifier = Classifier(program.module())
            classifier.run(*flatten(inputs), enable_io_processing=False)
        print(f"{name}: {classifier.reasons['']} of {classifier.reasons.total()}", flush=True)
        total += classifier.reasons
    print(f"ordinary: {total['']} of {total.total()} nodes, {total[''] / total.total():.2%}")
    print(*(f"{count} edge: {why}" for why, count in total.most_common() if why), sep="\n")


if __name__ == "__main__":
    main()
