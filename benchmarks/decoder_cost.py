"""Time `oracle fix` on a decoder beside a plain export of it with its cache, as whole processes.

    python benchmarks/decoder_cost.py [HUB_ID]

Reading the memory slows `oracle fix` a little, so the ratio errs against it.
"""

import sys
from pathlib import Path

from check_cost import measure

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def plain_export(name: str, file: str) -> None:
    """`torch.onnx.export` of a call with a cache, with dynamic sizes."""
    import torch
    import transformers
    from transformers.exporters import DynamoConfig, DynamoExporter

    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()
    ids = torch.arange(16).reshape(2, 8)
    with torch.no_grad():
        cache = model(ids[:, :5], use_cache=True).past_key_values
    inputs = {"input_ids": ids[:, 5:].clone(), "attention_mask": torch.ones_like(ids)}
    inputs |= {"position_ids": torch.arange(5, 8).repeat(2, 1), "past_key_values": cache}
    auto = torch.export.Dim.AUTO
    shapes: dict[str, object] = {key: {0: auto, 1: auto} for key in inputs}
    shapes["past_key_values"] = [{0: auto, 2: auto}] * (2 * len(cache.layers))
    program, _ = DynamoExporter().export_program(model, inputs, DynamoConfig(dynamic_shapes=shapes))
    torch.onnx.export(program, verbose=False).save(file)


def main(name: str = MODEL) -> None:
    here, oracle = str(Path(__file__).absolute()), str(Path(sys.executable).with_name("oracle"))
    plain = measure([sys.executable, here, name, "model.onnx"], with_memory=False)
    fix = [oracle, "fix", f"hf:{name}", "--backends", "ort", "-o", "ship"]
    ours = measure(fix, with_memory=True)
    print(
        f"{name}: plain {plain.whole:.0f} s; oracle fix {ours.whole:.0f} s "
        f"({ours.whole / plain.whole:.2f}x), with {ours.memory:.2f} GB at the peak"
    )


if __name__ == "__main__":
    (plain_export if sys.argv[2:] else main)(*sys.argv[1:])
