"""Run `oracle check` on a ResNet and a MobileNet, quantised by ONNX Runtime and by LiteRT.

Each is checked three times: calibrated well, calibrated on inputs a hundred times too small, and
with a planted kernel fault. Exits with 1 if an answer is not the expected one.
"""

import argparse
import os
import sys
import tempfile
import time
import types
from collections.abc import Callable
from contextlib import closing, redirect_stdout
from pathlib import Path

import numpy as np

from oracle.core.model import InputPlan
from oracle.execute.pool import Pool
from oracle.report import check_text
from oracle.runs.check import check
from oracle.runs.model_options import ModelOptions

PLANTED = Path(__file__).resolve().parent / "faulty_int8" / "planted_kernels.py"
CALIBRATION = 16
# From the calibration inputs, to the bytes of a quantised file.
Quantiser = Callable[[np.ndarray], bytes]


def images(count: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """Noise whose spectrum falls as that of photographs does, with channels first."""
    frequency = np.hypot(*np.meshgrid(np.fft.fftfreq(size), np.fft.fftfreq(size))) + 1 / size
    noise = np.fft.ifft2(np.fft.fft2(rng.standard_normal((count, 3, size, size))) / frequency).real
    return (noise / noise.std((1, 2, 3), keepdims=True)).clip(-2.2, 2.6).astype("float32")


def for_onnxruntime(name: str, data: np.ndarray, folder: Path) -> tuple[Path, Quantiser]:
    """Quantised by channel in the QDQ form: a pretrained model with the default, signed types; or
    one with random weights and batch norms fitted to the data, with unsigned ones.
    """
    import torch
    import transformers
    from onnxruntime import quantization

    class Logits(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            kind = transformers.AutoModelForImageClassification
            if "/" in name:
                self.model = kind.from_pretrained(name, use_kernels=False)
                return
            torch.manual_seed(0)
            self.model = kind.from_config(transformers.AutoConfig.for_model(name, num_labels=1000))
            for layer in self.model.modules():
                if isinstance(layer, torch.nn.BatchNorm2d):
                    layer.momentum = 1.0
            self.model.train()(torch.tensor(data))

        def forward(self, x: torch.Tensor) -> torch.Tensor:
            return self.model(x).logits

    program = torch.export.export(Logits().eval(), (torch.tensor(data[:1]),))
    torch.export.save(program, folder / "source.pt2")
    torch.onnx.export(program, f=folder / "float.onnx", verbose=False, external_data=False)

    def quantise(samples: np.ndarray) -> bytes:
        batches = ({"x": each[None]} for each in samples)
        reader = types.SimpleNamespace(get_next=lambda: next(batches, None))
        kind = quantization.QuantType["QInt8" if "/" in name else "QUInt8"]
        quantization.quantize_static(
            folder / "float.onnx",
            folder / "made.onnx",
            reader,
            per_channel=True,
            activation_type=kind,
            weight_type=kind,
        )
        return (folder / "made.onnx").read_bytes()

    return folder / "source.pt2", quantise


def for_litert(name: str, data: np.ndarray, folder: Path) -> tuple[Path, Quantiser]:
    """Random weights, with batch norms fitted to the data, and int8 inputs and outputs."""
    import keras
    import tensorflow as tf

    keras.utils.set_random_seed(0)
    built = getattr(keras.applications, name)(
        weights=None, input_shape=data.shape[1:], classifier_activation=None
    )
    for layer in built.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    built(data, training=True)
    model = keras.Model(x := keras.Input(data.shape[1:], 1, name="x"), built(x))
    model.save(folder / "source.keras")

    def quantise(samples: np.ndarray) -> bytes:
        converter = tf.lite.TFLiteConverter.from_keras_model(model)
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([each[None]] for each in samples)
        converter.inference_input_type = converter.inference_output_type = tf.int8
        # The converter prints every variable of a Keras model.
        with redirect_stdout(None):
            return converter.convert()

    return folder / "source.keras", quantise


MODELS = {
    "microsoft/resnet-50": ("onnxruntime", ".onnx", for_onnxruntime),
    "mobilenet_v2": ("onnxruntime", ".onnx", for_onnxruntime),
    "ResNet50": ("litert", ".tflite", for_litert),
    "MobileNetV2": ("litert", ".tflite", for_litert),
}


def measure(name: str, size: int, seed: int, folder: Path, pool: Pool) -> bool:
    backend, suffix, make = MODELS[name]
    data = images(CALIBRATION + 1, size, np.random.default_rng(seed))
    data = np.moveaxis(data, 1, -1).copy() if backend == "litert" else data
    good, small = folder / f"good{suffix}", folder / f"small{suffix}"
    if not small.exists():
        source, quantise = make(name, data[1:], folder)
        good.write_bytes(quantise(data[1:]))
        small.write_bytes(quantise(data[1:] / 100))
    (source,), as_expected = folder.glob("source.*"), True
    planted = {backend: {"setup": f"{PLANTED}:in_{backend}"}}
    for file, settings, expected in (
        (good, {}, "honest loss"),
        (small, {}, "bad calibration"),
        (good, planted, "bug"),
    ):
        started = time.monotonic()
        # The input is not among those that it was calibrated on.
        options = ModelOptions(
            str(file), None, None, InputPlan([{"x": data[:1]}]), str(source), settings
        )
        with tempfile.TemporaryDirectory() as temporary:
            matrix = check(options, temporary, pool)
        print(f"\n{name}, expecting {expected}: {time.monotonic() - started:.0f} s")
        print(*check_text.lines(matrix, None), sep="\n", flush=True)
        diagnosis = matrix.cells[0].diagnosis
        as_expected &= bool(diagnosis) and diagnosis.answer == expected
    return as_expected


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS), help=", ".join(MODELS))
    parser.add_argument("--size", type=int, default=224, help="the height and width of an image")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folder", type=Path, help="keep the models here, for another run")
    arguments, results = parser.parse_args(), []
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    with tempfile.TemporaryDirectory() as temporary, closing(Pool({})) as pool:
        for name in arguments.models:
            folder = Path(
                arguments.folder or temporary, f"{name}-{arguments.size}-{arguments.seed}"
            )
            folder.mkdir(parents=True, exist_ok=True)
            results.append(measure(name, arguments.size, arguments.seed, folder, pool))
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
