"""A deep transformer in float16 and in int4, with a fault in one of its layers."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

WIDTH = 64
# The node that `wrong_kernel` makes wrong is named in this file, since it runs in a worker.
NODE_FILE = "WRONG_NODE_FILE"


def transformer(layers: int, seed: int) -> tuple[Any, Any]:
    """With BERT's initial weights, so that each branch adds little to its skip connection."""
    import torch
    import transformers

    torch.manual_seed(seed)
    sizes = {"hidden_size": WIDTH, "intermediate_size": 2 * WIDTH, "num_attention_heads": 4}
    config = transformers.BertConfig(vocab_size=99, num_hidden_layers=layers, **sizes)
    model = transformers.BertModel(config, add_pooling_layer=False).eval()
    for name, each in model.named_parameters():
        if each.ndim == 1:
            torch.nn.init.normal_(each, name.endswith("LayerNorm.weight"), 0.02)

    class Hidden(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, input_ids: Any) -> Any:
            return self.model(input_ids).last_hidden_state

    return Hidden().eval(), (torch.randint(99, (1, 12)),)


def write(folder: Path, layers: int, seed: int) -> None:
    """`source.pt2`, and its honest forms `float16.onnx` and `int4.onnx`."""
    import torch
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
    from onnxruntime.transformers import float16, onnx_model

    model, example = transformer(layers, seed)
    torch.export.save(torch.export.export(model, example), folder / "source.pt2")
    plain = folder / "float32.onnx"
    torch.onnx.export(model, example, plain, dynamo=False, input_names=["input_ids"])
    half = float16.convert_float_to_float16(onnx.load(plain), keep_io_types=True)
    onnx_model.OnnxModel(half).topological_sort()
    onnx.save(half, folder / "float16.onnx")
    (quantiser := MatMulNBitsQuantizer(onnx.load(plain), block_size=32)).process()
    onnx.save(quantiser.model.model, folder / "int4.onnx")


def _changed(
    file: Path, op: str, place: int, rng: np.random.Generator, change: Callable[[Any], Any]
) -> tuple[Path, str]:
    """A copy with one constant of one such node changed, and that node's name."""
    model = onnx.load(file)
    constants = {each.name: each for each in model.graph.initializer}
    nodes = [x for x in model.graph.node if x.op_type == op and x.input[place] in constants]
    node = nodes[rng.integers(len(nodes))]
    old = numpy_helper.to_array(constant := constants[node.input[place]])
    constant.CopyFrom(numpy_helper.from_array(change(old.copy()).astype(old.dtype), constant.name))
    onnx.save(model, faulty := file.with_name("faulty.onnx"))
    return faulty, node.name


def scaled_weights(folder: Path, rng: np.random.Generator) -> tuple[Path, str]:
    return _changed(folder / "float16.onnx", "MatMul", 1, rng, lambda w: w.astype(float) * 1.01)


def noisy_weights(folder: Path, rng: np.random.Generator) -> tuple[Path, str]:
    def change(w: np.ndarray) -> np.ndarray:
        return w * (1 + 0.01 * rng.standard_normal(w.shape))

    return _changed(folder / "float16.onnx", "MatMul", 1, rng, change)


def shifted_scales(folder: Path, rng: np.random.Generator) -> tuple[Path, str]:
    return _changed(folder / "int4.onnx", "MatMulNBits", 2, rng, lambda s: np.roll(s, 1))


def one_misplaced_scale(folder: Path, rng: np.random.Generator) -> tuple[Path, str]:
    def change(scales: np.ndarray) -> np.ndarray:
        block = rng.integers(scales.size - 1)
        scales.flat[[block, block + 1]] = scales.flat[[block + 1, block]]
        return scales

    return _changed(folder / "int4.onnx", "MatMulNBits", 2, rng, change)


def scaled_kernel(folder: Path, rng: np.random.Generator) -> tuple[Path, str]:
    """The file is right. It needs `wrong_kernel` as the backend's `setup`."""
    _, name = _changed(folder / "float16.onnx", "MatMul", 1, rng, lambda w: w)
    Path(os.environ[NODE_FILE]).write_text(name)
    return folder / "float16.onnx", name


def wrong_kernel() -> None:
    """Make ONNX Runtime's result for one product 1% too large, whatever it has fused that into."""
    import tempfile

    import onnxruntime

    start, folder = onnxruntime.InferenceSession, tempfile.mkdtemp()

    def session(model: Any, options: Any, *others: Any, **more: Any) -> Any:
        if isinstance(model, str):
            options.optimized_model_filepath = (
                options.optimized_model_filepath or f"{folder}/m.onnx"
            )
            start(model, options, *others, **more)
        saved = options.optimized_model_filepath
        faulty = onnx.load(saved) if saved else onnx.load_from_string(model)
        graph, name = faulty.graph, Path(os.environ[NODE_FILE]).read_text()
        products = (x for x in graph.node if x.op_type in ("MatMul", "Gemm", "FusedMatMul"))
        node = next(each for each in products if f"{each.name}/".startswith(f"{name}/"))
        graph.node.extend(
            [
                onnx.helper.make_node("Constant", [], ["gain"], value_float=1.01),
                onnx.helper.make_node("CastLike", ["gain", node.input[0]], ["like"]),
                onnx.helper.make_node("Mul", [node.input[0], "like"], ["gained"]),
            ]
        )
        node.input[0] = "gained"
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        return start(faulty.SerializeToString(), options, *others)

    onnxruntime.InferenceSession = session


FAULTS = (scaled_weights, noisy_weights, scaled_kernel, shifted_scales, one_misplaced_scale)
