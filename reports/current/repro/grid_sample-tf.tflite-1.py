"""grid_sample on tf.tflite: error at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import tensorflow as tf

def make_op():
    import types
    p = types.SimpleNamespace(precision='float32', dynamic='static', weights='constant', batch=0, mode=None, padding_mode=None, align_corners=None, grid='inside', channels=1, height=1, width=1, grid_height=1, grid_width=1, values='ramp', seed=0)
    def clipped_tf(tf, at, sizes):
        return tf.minimum(tf.nn.relu(at), [[size - 1.0] for size in sizes])
    def bounded_tf(tf, p, at, sizes):
        if p.padding_mode == 'reflection':
            edge = 0 if p.align_corners else 0.5
            period = [[2.0 * max(size - 1 + 2 * edge, 1)] for size in sizes]
            at = tf.abs(at + edge - tf.round((at + edge) / period) * period) - edge
        return clipped_tf(tf, at, sizes) if p.padding_mode in ('border', 'reflection') else at
    def cubic_far(t, a=-0.75):
        return ((a * t - 5 * a) * t + 8 * a) * t - 4 * a
    def cubic_near(t, a=-0.75):
        return ((a + 2) * t - (a + 3)) * t * t + 1
    def taps_tf(tf, p, grid):
        sizes = [p.width, p.height]
        at = tf.reshape(grid, [-1, p.grid_height * p.grid_width, 2, 1])
        at = at * [[(size - bool(p.align_corners)) / 2] for size in sizes]
        at = at + [[(size - 1) / 2] for size in sizes]
        if p.mode == 'bicubic':
            index = tf.add(tf.floor(at), [-1.0, 0.0, 1.0, 2.0])
            t = tf.abs(at - index)
            weight = cubic_near(t) * [0.0, 1.0, 1.0, 0.0] + cubic_far(t) * [1.0, 0.0, 0.0, 1.0]
            index = bounded_tf(tf, p, index, sizes)
        elif p.mode == 'nearest':
            index, weight = (tf.round(bounded_tf(tf, p, at, sizes)), 1)
        else:
            at = bounded_tf(tf, p, at, sizes)
            index = tf.add(tf.floor(at), [0.0, 1.0])
            weight = 1 - tf.abs(at - index)
        inside = clipped_tf(tf, index, sizes)
        return (tf.cast(inside, tf.int32), tf.cast(tf.equal(inside, index), at.dtype) * weight)
    def op(x, grid):
        index, weight = taps_tf(tf, p, grid)
        (columns, rows), (across, down) = (tf.split(index, 2, 2), tf.split(weight, 2, 2))
        index = tf.transpose(rows, [0, 1, 3, 2]) * 1 + columns
        weight = tf.transpose(down, [0, 1, 3, 2]) * across
        images = tf.reshape(tf.range(tf.shape(x)[0]) * 1, [-1, 1, 1, 1])
        flat = tf.reshape(tf.transpose(x, [1, 0, 2, 3]), [1, -1])
        y = tf.reduce_sum(tf.gather(flat, index + images, axis=1) * weight, [3, 4])
        return tf.reshape(tf.transpose(y, [1, 0, 2]), [-1, 1, 1, 1])
    return op
op = make_op()

constants = {"grid": np.array([0.33884338, -0.5315064], "float32").reshape((1, 1, 1, 2))}
example = [np.array([], "float32").reshape((0, 1, 1, 1))]
feeds = example

def model(x):
    return op(x=x, grid=tf.constant(constants["grid"]))

specs = [tf.TensorSpec([0, 1, 1, 1], "float32", "x")]
function = tf.function(model, input_signature=specs, autograph=False)
named = lambda *x: {f"y{i:03}": y for i, y in enumerate(tf.nest.flatten(model(*x)))}
flat = tf.function(named, input_signature=specs, autograph=False).get_concrete_function()
converter = tf.lite.TFLiteConverter.from_concrete_functions([flat], tf.Module())
flatbuffer = converter.convert()
signature = tf.lite.Interpreter(model_content=flatbuffer).get_signature_runner()
results = signature(**{spec.name: x for spec, x in zip(specs, feeds)})
outputs = [results[name] for name in sorted(results)]
