"""Convert real architectures with each backend's own tools, and count the false alarms.

    python -m benchmarks.lossy.honest [NAME ...] [--precisions a,b]

Each file is held to its source with `--against`, as one that someone else made would be.
"""

import argparse
import tempfile
import time
import types
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

from oracle.core.model import InputPlan
from oracle.errors import OracleError, UsageError
from oracle.execute.pool import Pool
from oracle.frameworks import live
from oracle.runs.check import check
from oracle.runs.model_options import ModelOptions

from .. import models

NAMES = """bert roberta distilbert albert electra mpnet gpt2 gpt_neox llama qwen2 gemma phi vit
clip_vision_model dinov2 convnext regnet poolformer segformer wav2vec2""".split()  # noqa: SIM905
PRECISIONS = ("float16", "int8", "int4")


def converted(plain: Path, precision: str, example: dict[str, Any]) -> Path:
    import onnx
    from onnxruntime import quantization
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
    from onnxruntime.transformers import float16, onnx_model

    file = plain.with_name(f"{precision}.onnx")
    if precision == "float16":
        model = float16.convert_float_to_float16(onnx.load(plain), keep_io_types=True)
        onnx_model.OnnxModel(model).topological_sort()
        onnx.save(model, file)
    elif precision == "int4":
        quantiser = MatMulNBitsQuantizer(onnx.load(plain), block_size=32, accuracy_level=4)
        quantiser.model.replace_gemm_with_matmul()
        quantiser.process()
        onnx.save(quantiser.model.model, file)
    else:
        batches, unsigned = iter([example]), quantization.QuantType.QUInt8
        reader = types.SimpleNamespace(get_next=lambda: next(batches, None))
        options = {"activation_type": unsigned, "weight_type": unsigned, "per_channel": True}
        layers = ["Conv", "MatMul", "Gemm"]
        quantization.quantize_static(plain, file, reader, op_types_to_quantize=layers, **options)
    return file


def export(source: str, file: Path) -> dict[str, Any]:
    """Returns its inputs."""
    import torch

    model, example = live.from_function(source, "")
    signature = live.signature_of(model, example)
    args, keywords = signature.bind([*map(torch.tensor, signature.inputs.values())])
    names = [*signature.inputs]
    torch.onnx.export(model, tuple(args), file, kwargs=keywords, input_names=names, verbose=False)
    return signature.inputs


def answer_of(options: ModelOptions, pool: Pool) -> tuple[str, str]:
    try:
        with tempfile.TemporaryDirectory() as folder:
            cell = check(options, folder, pool).cells[0]
    except (OracleError, UsageError) as error:
        return "no verdict", str(error)
    problems = [each.message for each in cell.findings] or cell.notes[-1:]
    if cell.dtype == "float32":
        return "nothing to lower", ""
    if cell.diagnosis is None:
        return "not verified" if cell.status == "unverified" else "fails to run", "".join(problems)
    why = "" if cell.status == "pass" else "".join(problems)
    return cell.diagnosis.answer, f"{cell.diagnosis.error or 0:.2%} {why}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES)
    parser.add_argument("--precisions", default=",".join(PRECISIONS))
    arguments, counts = parser.parse_args(), Counter[tuple[str, str]]()
    with closing(Pool({})) as pool:
        pool.model("transformers.modeling_utils")
        for name in arguments.names:
            with tempfile.TemporaryDirectory() as folder:
                source, plain = f"{models.__file__}:{name}", Path(folder, "float32.onnx")
                example = export(source, plain)
                for precision in arguments.precisions.split(","):
                    file, started = converted(plain, precision, example), time.monotonic()
                    plan = InputPlan([example])
                    options = ModelOptions(str(file), None, None, plan, source, budget=0)
                    answer, detail = answer_of(options, pool)
                    counts[precision, answer] += 1
                    seconds = time.monotonic() - started
                    print(
                        f"{name} {precision}: {answer} ({seconds:.0f} s) {detail[:400]}", flush=True
                    )
    for (precision, answer), count in sorted(counts.items()):
        print(f"{precision}, {answer}: {count}")


if __name__ == "__main__":
    main()
