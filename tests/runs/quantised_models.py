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


def write_with_cast(folder, dtype, back_to_float):
    """A quantised layer whose result is cast, as an image's is before it is saved."""
    import torch

    class Casting(torch.nn.Linear):
        def forward(self, x):
            cast = (super().forward(x) * 3 + 3).clamp(0, 6).to(getattr(torch, dtype))
            return cast.float() if back_to_float else cast

    torch.manual_seed(0)
    model, example = Casting(16, 32).eval(), (torch.tensor(images(1, 1, (8, 16))[0]),)
    torch.export.save(torch.export.export(model, example), folder / "model.pt2")
    torch.onnx.export(model, example, folder / "float.onnx", dynamo=False, input_names=["x"])
    quantise_unsigned(folder / "float.onnx", folder / "cast.onnx", (8, 16))


def write_product_and(folder, nodes):
    """A quantised MatMul that gives `h`, and then these nodes, in ONNX's text form."""
    import onnx.parser

    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 21]>
        graph (float[64, 16] x) => (float[64, 32] y) <uint8 three = {{3}}, float large = {{9e4}}>
        {{ h = MatMul(x, w) {nodes} }}
    """)
    model.graph.initializer.append(onnx.numpy_helper.from_array(images(1, 3, (16, 32))[0] / 2, "w"))
    onnx.save(model, folder / "float.onnx")
    quantise_unsigned(folder / "float.onnx", folder / "int8.onnx", (64, 16), ["MatMul"])


def quantise_unsigned(source, target, shape, ops=None):
    from onnxruntime import quantization

    batches = ({"x": each} for each in images(16, 0, shape))
    reader = types.SimpleNamespace(get_next=lambda: next(batches, None))
    unsigned = quantization.QuantType.QUInt8
    options = {"activation_type": unsigned, "weight_type": unsigned, "op_types_to_quantize": ops}
    quantization.quantize_static(source, target, reader, **options)


def write_in_blocks(folder, op, form):
    """One MatMul or Gather, in float and with weights of 4 bits."""
    import onnx
    from onnx import TensorProto, helper
    from onnxruntime.quantization import QuantFormat
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    if op == "MatMul":
        given, inputs = helper.make_tensor_value_info("x", TensorProto.FLOAT, [4, 64]), ["x", "w"]
    else:
        given, inputs = helper.make_tensor_value_info("x", TensorProto.INT64, [4]), ["w", "x"]
    graph = helper.make_graph(
        [helper.make_node(op, inputs, ["y"], "layer")],
        "graph",
        [given],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [4, 64])],
        [onnx.numpy_helper.from_array(images(1, 0, (64, 64))[0], "w")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    onnx.save(model, folder / "float.onnx")
    quantiser = MatMulNBitsQuantizer(
        model, block_size=32, quant_format=QuantFormat[form], op_types_to_quantize=(op,)
    )
    quantiser.process()
    onnx.save(quantiser.model.model, folder / "blocks.onnx")


def write_16x8(folder, activation):
    """Two dense layers with 16-bit activations, and their source."""
    import keras
    import tensorflow as tf

    keras.utils.set_random_seed(0)
    layers = [keras.layers.Dense(32, activation), keras.layers.Dense(8)]
    model = keras.Sequential([keras.Input((16,), batch_size=8, name="x"), *layers])
    model.save(folder / "model.keras")
    batches = images(16, 0, (8, 16))
    np.savez(folder / "inputs.npz", x=batches[0])
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: [[each] for each in batches]
    converter.target_spec.supported_ops = [
        tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
    ]
    (folder / "model.tflite").write_bytes(converter.convert())
