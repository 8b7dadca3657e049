"""Small TensorFlow and Keras models for the tests of `oracle check`."""

import keras
import numpy as np
import tensorflow as tf


def upsample_conv():
    return keras.Sequential(
        [
            keras.Input((1, 8, 1), name="x"),
            keras.layers.UpSampling2D(2, name="upsample"),
            keras.layers.Conv2D(2, (1, 6), padding="same"),
            keras.layers.Conv2D(1, (1, 6), padding="same"),
        ]
    )


def same_conv():
    layer = keras.layers.Conv2D(2, 3, strides=2, padding="same", use_bias=False, name="stem")
    return keras.Sequential([keras.Input((6, 6, 3), name="x"), layer])


def two_heads():
    a, b = keras.Input((3,), name="a"), keras.Input((3,), name="b")
    hidden = keras.layers.Dense(4, activation="tanh")(a - 2 * b)
    heads = {name: keras.layers.Dense(2)(hidden) for name in ("scores", "boxes")}
    return keras.Model({"b": b, "a": a}, heads)


def live_keras():
    return two_heads(), {name: np.random.randn(2, 3).astype("float32") for name in "ba"}


def live_function():
    weights = tf.Variable(tf.random.normal((3, 2)))

    @tf.function(input_signature=[tf.TensorSpec((None, 3))])
    def top(x):
        return tf.argmax(x @ weights, 1), tf.nn.softmax(x)

    return top, tf.random.normal((2, 3))


def doubles():
    return tf.function(lambda x: x + x), tf.random.normal((1, 6, 6, 3))
