"""TensorFlow itself: eager, and compiled by XLA."""

from oracle.route import Backend, Route, Stage
from oracle.stages.tf_model import FUNCTION, runner, trace


def _load(name: str) -> Stage:
    script = f"outputs = [y.numpy() for y in tf.nest.flatten({name}(*map(tf.constant, feeds)))]"
    return Stage("load", lambda model, job: runner(model), script)


BACKEND = Backend(
    "tensorflow",
    (
        Route("tf", "tf", (FUNCTION, _load("model")), tier="quick", eager=True),
        Route(
            "tf.xla",
            "tf",
            (FUNCTION, trace(jit=True), _load("function")),
            dynamic_note="a just-in-time compiler: traced once, and compiled again for each size",
        ),
    ),
    module="tensorflow",
    requirement="pytest-op-oracle[tensorflow]",
    label=lambda: "TensorFlow",
    aliases=("tf",),
)
