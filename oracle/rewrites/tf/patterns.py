"""Part an op from its neighbours, so that an optimiser no longer fuses them."""

from typing import Any

import tensorflow as tf

from oracle.core.rewrite import rewrite
from oracle.rewrites import PATTERN_BREAKING


@rewrite("tf.*", cost="one op", specs="layer_norm_pattern", order=PATTERN_BREAKING)
def break_tf_pattern(op: Any, *inputs: Any) -> Any:
    """The maximum of the result and itself, which keeps an optimiser from fusing the op.

    It applies to an op with one result of floats, which another op reads.
    """
    if not inputs or len(op.outputs) != 1 or not op.outputs[0].dtype.is_floating:
        return NotImplemented
    if not op.outputs[0].consumers():
        return NotImplemented
    graph, attributes = inputs[0].graph, dict(op.node_def.attr)
    same = graph.create_op(op.type, list(inputs), [op.outputs[0].dtype], attrs=attributes)
    # TensorFlow's own optimiser, which converters run, drops two negations.
    return tf.maximum(same.outputs[0], same.outputs[0])
