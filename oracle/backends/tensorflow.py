"""TensorFlow itself: eager, and compiled by XLA."""

from oracle.route import Backend, Route, Stage
from oracle.stages.tf_model import FUNCTION, runner, trace

EAGER = Stage("load", lambda model, job: runner(model), part="kernel")
COMPILED = Stage("load", lambda function, job: runner(function), part="converter")
BACKEND = Backend(
    "tensorflow",
    (
        Route("tf", "tf", (FUNCTION, EAGER), tier="quick", eager=True),
        Route(
            "tf.xla",
            "tf",
            (FUNCTION, trace(jit=True), COMPILED),
            dynamic_note="a just-in-time compiler: traced once, and compiled again for each size",
        ),
    ),
    module="tensorflow",
    requirement="pytest-op-oracle[tensorflow]",
    label=lambda: "TensorFlow",
    aliases=("tf",),
)
