"""Rewrites for TensorFlow. `op` is the `tf.Operation`, with its attributes and inferred shapes."""
