"""Small models, and their quantised files."""

import types

import numpy as np

SHAPE = (1, 3, 16, 16)


def images(count, seed, shape=SHAPE):
    return np.random.default_rng(seed).standard_normal((count, *shape)).astype("float32")


def torch_model(seed=0):
    import torch
    from torch import nn

    torch.manual_seed(seed)
    layers = [nn.Conv2d(3, 16, 3, padding=1), nn.ReLU(inplace=True), nn.MaxPool2d(2)]
    layers += [nn.Conv2d(16, 16, 3, padding=1), nn.Hardtanh(-0.25, 0.25)]
    layers += [nn.Conv2d(16, 16, 1), nn.Conv2d(16, 16, 3, groups=16), nn.ReLU6()]
    # Channels of different sizes, as a folded batch norm leaves them.
    layers[3].weight.data *= torch.linspace(0.5, 1.5, 16).reshape(-1, 1, 1, 1)
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(576, 10)).eval()


def write_onnx(folder):
    """Unsigned weights, whose sums saturate on no CPU."""
    import torch
    from onnxruntime import quantization

    example, plain = (torch.tensor(images(1, 1)[0]),), folder / "float.onnx"
    for name, seed in (("model", 0), ("other", 1)):
        torch.export.save(torch.export.export(torch_model(seed), example), folder / f"{name}.pt2")
    torch.onnx.export(torch_model(), example, plain, dynamo=False, input_names=["input"])
    unsigned = quantization.QuantType.QUInt8
    for name, gain in (("good", 1), ("small", 0.01), ("large", 100)):
        batches = ({"input": each * gain} for each in images(16, 0))
        reader = types.SimpleNamespace(get_next=lambda batches=batches: next(batches, None))
        options = {"per_channel": True, "activation_type": unsigned, "weight_type": unsigned}
        quantization.quantize_static(plain, folder / f"{name}.onnx", reader, **options)
    quantization.quantize_dynamic(plain, folder / "dynamic.onnx", weight_type=unsigned)


def tf_model():
    import tensorflow as tf

    rng = np.random.default_rng(0)
    filters = [rng.standard_normal((3, 3, n, 8)).astype("float32") / 6 for n in (3, 8, 8)]

    @tf.function(input_signature=[tf.TensorSpec((1, 16, 16, 3), name="x")])
    def model(x):
        for each in filters:
            x = tf.nn.relu6(tf.nn.conv2d(x, each, 1, "SAME") + each[0, 0, 0])
        return tf.nn.avg_pool2d(x, 2, 2, "VALID")

    return model, {"x": images(1, 1, (1, 16, 16, 3))[0]}


def write_tflite(folder):
    """With integer inputs and outputs."""
    import tensorflow as tf

    for name, gain in (("good", 1), ("small", 0.01)):
        function = tf_model()[0].get_concrete_function()
        converter = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        batches = [[each * gain] for each in images(16, 0, (1, 16, 16, 3))]
        converter.representative_dataset = batches.copy
        converter.inference_input_type = converter.inference_output_type = tf.int8
        (folder / f"{name}.tflite").write_bytes(converter.convert())
