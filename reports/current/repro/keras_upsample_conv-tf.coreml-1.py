"""keras_upsample_conv on tf.coreml: unsupported at convert. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import tensorflow as tf

def make_op():
    import types
    p = types.SimpleNamespace(precision='float32', dynamic='static', weights='constant', batch=1, data_format='channels_first', kernel_size=(1, 2), channels=1, filters=2, height=1, width=1, values='ramp', seed=0)
    MODELS = {}
    def image_shape(p, *sizes):
        return (*sizes, p.channels) if p.data_format == 'channels_last' else (p.channels, *sizes)
    def sequential(tf, p, dtype):
        if dtype == 'float64':
            raise NotImplementedError('the NumPy reference stands in for float64')
        key = (p.data_format, p.kernel_size, p.channels, p.filters, dtype)
        if key not in MODELS:
            layers, options = (tf.keras.layers, {'data_format': p.data_format, 'dtype': dtype})
            same = {'padding': 'same', 'kernel_initializer': 'zeros'}
            with tf.init_scope():
                MODELS[key] = tf.keras.Sequential([tf.keras.Input(image_shape(p, None, None), dtype=dtype), layers.UpSampling2D(2, **options), layers.Conv2D(p.filters, p.kernel_size, **same, **options), layers.Conv2D(1, p.kernel_size, **same, **options)])
        return MODELS[key]
    def op(x, first_kernel, first_bias, last_kernel, last_bias):
        weights = [first_kernel, first_bias, last_kernel, last_bias]
        return sequential(tf, p, x.dtype.name).stateless_call(weights, [], x)[0]
    return op
op = make_op()

constants = {
    "first_kernel": np.array([3, 4, 5, 6], "float32").reshape((1, 2, 1, 2)),
    "first_bias": np.array([5, 6], "float32").reshape((2,)),
    "last_kernel": np.array([7, 8, 9, 10], "float32").reshape((1, 2, 2, 1)),
    "last_bias": np.array([9], "float32").reshape((1,)),
}
example = [np.array([1], "float32").reshape((1, 1, 1, 1))]
feeds = example

def model(x):
    return op(x=x, first_kernel=tf.constant(constants["first_kernel"]), first_bias=tf.constant(constants["first_bias"]), last_kernel=tf.constant(constants["last_kernel"]), last_bias=tf.constant(constants["last_bias"]))

specs = [tf.TensorSpec([1, 1, 1, 1], "float32", "x")]
function = tf.function(model, input_signature=specs, autograph=False)
import coremltools as ct
inputs = [ct.TensorType("x", [1, 1, 1, 1], np.float32)]
converted = ct.convert([function.get_concrete_function()], inputs=inputs, minimum_deployment_target=ct.target.iOS17, compute_precision=ct.precision.FLOAT32)
results = converted.predict({each.name: x for each, x in zip(inputs, feeds)})
outputs = [results[output.name] for output in converted.get_spec().description.output]
