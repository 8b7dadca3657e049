"""LiteRT, through the interpreter that ships in TensorFlow."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from oracle.route import Backend, Job, Route, Stage
from oracle.stages import tf_model


def _load(flatbuffer: bytes, job: Job) -> Any:
    import tensorflow as tf

    signature = tf.lite.Interpreter(model_content=flatbuffer).get_signature_runner()
    job.output_names = sorted(signature.get_output_details())

    def run(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        results = signature(**{feed.name: a for feed, a in zip(job.feeds, arrays, strict=True)})
        return [results[name] for name in job.output_names]

    return run


SCRIPT = (
    "signature = tf.lite.Interpreter(model_content=flatbuffer).get_signature_runner()\n"
    "results = signature(**{spec.name: x for spec, x in zip(specs, feeds)})\n"
    "outputs = [results[name] for name in sorted(results)]"
)
BACKEND = Backend(
    "litert",
    (
        Route(
            "tf.tflite",
            "tf",
            (tf_model.FUNCTION, tf_model.TRACE, tf_model.TO_TFLITE, Stage("load", _load, SCRIPT)),
            tier="quick",
            lowers_to_half=True,
        ),
    ),
    module="tensorflow",
    requirement="pytest-op-oracle[litert]",
    label=lambda: "LiteRT",
    aliases=("tflite",),
)
