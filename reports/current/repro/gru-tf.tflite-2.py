"""gru on tf.tflite: error at convert. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import tensorflow as tf

def make_op():
    LAYERS = {}
    def keras_layer(tf, p, name, dtype):
        if dtype == 'float64':
            raise NotImplementedError('the NumPy reference stands in for float64')
        key = (name, p.hidden_size, p.input_size, p.bias, p.bidirectional, dtype)
        if key not in LAYERS:
            options = {'use_bias': p.bias, 'return_sequences': True, 'return_state': True}
            zeros = {'kernel_initializer': 'zeros', 'recurrent_initializer': 'zeros'}
            with tf.init_scope():
                made = getattr(tf.keras.layers, name)(p.hidden_size, **options, **zeros, dtype=dtype)
                if p.bidirectional:
                    made = tf.keras.layers.Bidirectional(made, dtype=dtype)
                made.build((None, None, p.input_size))
            LAYERS[key] = made
        return LAYERS[key]
    def in_keras(tf, p, name, x, states, weights):
        gates = (0, 1, 2, 3) if name == 'LSTM' else (1, 0, 2)
        rows = [gate * p.hidden_size + row for gate in gates for row in range(p.hidden_size)]
        ordered, own = ([tf.gather(each, rows) for each in weights], [])
        for start in range(0, len(ordered), 4 if p.bias else 2):
            own += [tf.transpose(each) for each in ordered[start:start + 2]]
            if p.bias:
                biases = ordered[start + 2:start + 4]
                own.append(biases[0] + biases[1] if name == 'LSTM' else tf.stack(biases))
        made = keras_layer(tf, p, name, x.dtype.name)
        seeds = [tf.zeros(each.shape, each.dtype) for each in made.non_trainable_variables]
        initial = [state[side] for side in range(1 + p.bidirectional) for state in states]
        (y, *final), _ = made.stateless_call(own, seeds, x, initial_state=initial)
        return (y, *(tf.stack(final[place::len(states)]) for place in range(len(states))))
    import types
    p = types.SimpleNamespace(precision='float32', dynamic='batch', weights='constant', batch=2, bias=False, num_layers=1, bidirectional=False, batch_first=True, input_size=1, hidden_size=1, length=1, values='ramp', seed=0)
    def op(x, h, **w):
        return in_keras(tf, p, 'GRU', x, (h,), w.values())
    return op
op = make_op()

constants = {
    "w0": np.array([0.53115684, -0.7401053, -0.5817346], "float32").reshape((3, 1)),
    "w1": np.array([-0.016956558, -0.9667711, -0.027377047], "float32").reshape((3, 1)),
}
example = [
    np.array([1, 2], "float32").reshape((2, 1, 1)),  # x
    np.array([-0.7945683, 0.08795853], "float32").reshape((1, 2, 1)),  # h
]
feeds = example

def model(x, h):
    return op(x=x, h=h, w0=tf.constant(constants["w0"]), w1=tf.constant(constants["w1"]))

specs = [tf.TensorSpec([None, 1, 1], "float32", "x"), tf.TensorSpec([1, None, 1], "float32", "h")]
function = tf.function(model, input_signature=specs, autograph=False)
named = lambda *x: {f"y{i:03}": y for i, y in enumerate(tf.nest.flatten(model(*x)))}
flat = tf.function(named, input_signature=specs, autograph=False).get_concrete_function()
converter = tf.lite.TFLiteConverter.from_concrete_functions([flat], tf.Module())
flatbuffer = converter.convert()
signature = tf.lite.Interpreter(model_content=flatbuffer).get_signature_runner()
results = signature(**{spec.name: x for spec, x in zip(specs, feeds)})
outputs = [results[name] for name in sorted(results)]
