"""grid_sample on tf.tflite: error at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import tensorflow as tf

def op(x, grid):
    def bounded_tf(tf, p, at, size):
        if p.padding_mode == 'reflection' and size > 1:
            low, span = (0, size - 1) if p.align_corners else (-0.5, size)
            at = low + span - tf.abs(at - low - tf.floor((at - low) / (2 * span)) * (2 * span) - span)
        return tf.clip_by_value(at, 0, size - 1) if p.padding_mode in ('border', 'reflection') else at
    def pixels(p, at, size):
        return (at + 1) / 2 * (size - 1) if p.align_corners else ((at + 1) * size - 1) / 2
    def cubic_far(t, a=-0.75):
        return ((a * t - 5 * a) * t + 8 * a) * t - 4 * a
    def cubic_near(t, a=-0.75):
        return ((a + 2) * t - (a + 3)) * t * t + 1
    def weighted_taps(mode, t):
        if mode == 'bilinear':
            return [(0, 1 - t), (1, t)]
        return [(-1, cubic_far(t + 1)), (0, cubic_near(t)), (1, cubic_near(1 - t)), (2, cubic_far(2 - t))]
    def axis_taps_tf(tf, p, at, size):
        at = pixels(p, at, size)
        at = at if p.mode == 'bicubic' else bounded_tf(tf, p, at, size)
        if p.mode == 'nearest':
            index, weight = (tf.round(at), 1)
        else:
            offsets, weights = zip(*weighted_taps(p.mode or 'bilinear', at - tf.floor(at)), strict=True)
            index, weight = (bounded_tf(tf, p, tf.floor(at) + offsets, size), tf.concat(weights, -1))
        inside = tf.clip_by_value(index, 0, size - 1)
        return (tf.cast(inside, tf.int32), weight * tf.cast(tf.equal(inside, index), at.dtype))
    import types
    p = types.SimpleNamespace(precision='float32', dynamic='static', weights='constant', batch=0, mode=None, padding_mode=None, align_corners=None, grid='inside', channels=1, height=1, width=1, grid_height=1, grid_width=1, values='ramp', seed=0)
    grid = tf.reshape(grid, [-1, 1, 2])
    rows, row_weights = axis_taps_tf(tf, p, grid[:, :, 1:], 1)
    columns, column_weights = axis_taps_tf(tf, p, grid[:, :, :1], 1)
    index = tf.expand_dims(rows, 3) * 1 + tf.expand_dims(columns, 2)
    weight = tf.expand_dims(row_weights, 3) * tf.expand_dims(column_weights, 2)
    images = tf.reshape(tf.range(tf.shape(x)[0]) * 1, [-1, 1, 1, 1])
    flat = tf.reshape(tf.transpose(x, [0, 2, 3, 1]), [-1, 1])
    y = tf.reduce_sum(tf.gather(flat, index + images) * tf.expand_dims(weight, 4), [2, 3])
    return tf.reshape(tf.transpose(y, [0, 2, 1]), [-1, 1, 1, 1])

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
