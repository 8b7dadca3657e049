"""How accurate TFLite's kernels are with 16-bit activations, where a quantum is far smaller."""

from oracle.judge import quanta
from oracle.quantised.graph import QuantisedNode

# TFLite's tests hold its fixed-point functions to 12 bits of the range from -1 to 1: see
# `kQuantizedToleranceInt16` in tensorflow/lite/kernels/activations_test.cc.
FIXED_POINT_ERROR = 2 / 4096
FIXED_POINT_OPS = ("TANH", "LOGISTIC", "SOFTMAX")
DOUBT = (
    "TFLite's 16-bit kernels use tables and short multipliers, and the oracle has no bound for "
    "this one. Judge the file by a measure of your own task, or keep this op in float"
)


def set_accuracy(node: QuantisedNode) -> None:
    """For a node whose result is int16."""
    if node.op in FIXED_POINT_OPS:
        # That is the whole error, of which the usual bound already allows one quantum.
        node.extra_quanta = max(FIXED_POINT_ERROR / float(node.output.step) - 1, 0)
    if node.arithmetic == "product":
        # A 64-bit sum is rescaled by a multiplier of 15 bits, which can be off by a whole quantum
        # at the end of the range. That takes the place of one of the two usual roundings.
        node.extra_quanta = quanta.ROUNDING
    is_bounded = node.arithmetic in ("convert", "layout", "select", "product")
    # A softmax adds up the errors of its table, so a long row can exceed what the tests allow.
    if not (is_bounded or node.op in ("TANH", "LOGISTIC")):
        node.doubt = DOUBT
