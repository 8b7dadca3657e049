"""A job as a TensorFlow function, and as a TFLite flatbuffer."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oracle.route import Job, Stage
from oracle.tree import leaves


def signature(job: Job) -> list[Any]:
    import tensorflow as tf

    return [tf.TensorSpec(feed.shape, feed.example.dtype, feed.name) for feed in job.feeds]


def runner(model: Callable[..., Any]) -> Callable[[Sequence[np.ndarray]], list[np.ndarray]]:
    import tensorflow as tf

    def run(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [leaf.numpy() for _, leaf in leaves(model(*map(tf.constant, arrays)), "tf")]

    return run


def _build(_: None, job: Job) -> Callable[..., Any]:
    import tensorflow as tf

    def model(*feeds: Any) -> Any:
        return job.call(tf, feeds, {name: tf.constant(a) for name, a in job.constants.items()})

    return model


def _build_script(job: Job) -> str:
    names = [feed.name for feed in job.feeds]
    passed = [f"{n}={n}" for n in names]
    passed += [f'{n}=tf.constant(constants["{n}"])' for n in job.constants]
    return f"def model({', '.join(names)}):\n    return op({', '.join(passed)})\n"


def trace(jit: bool = False) -> Stage:
    def run(model: Callable[..., Any], job: Job) -> Any:
        import tensorflow as tf

        function = tf.function(
            model, input_signature=signature(job), autograph=False, jit_compile=jit or None
        )
        function.get_concrete_function()
        return function

    def script(job: Job) -> str:
        specs = ", ".join(
            f'tf.TensorSpec({feed.shape}, "{feed.example.dtype}", "{feed.name}")'
            for feed in job.feeds
        )
        options = "autograph=False" + (", jit_compile=True" if jit else "")
        return f"specs = [{specs}]\nfunction = tf.function(model, input_signature=specs, {options})"

    return Stage("trace", run, script)


def _to_tflite(function: Any, job: Job) -> bytes:
    import tensorflow as tf

    # With a trackable object, the flatbuffer gets a signature, and so names.
    converter = tf.lite.TFLiteConverter.from_concrete_functions(
        [_named_outputs(function, job)], tf.Module()
    )
    if job.half:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.target_spec.supported_types = [tf.float16]
    return converter.convert()


def _named_outputs(function: Any, job: Job) -> Any:
    """A signature cannot be nested, and TFLite permutes outputs, so each gets a sortable name."""
    import tensorflow as tf

    def flat(*feeds: Any) -> dict[str, Any]:
        results = tf.nest.flatten(function.python_function(*feeds))
        return {f"output_{index:03}": result for index, result in enumerate(results)}

    return tf.function(
        flat, input_signature=signature(job), autograph=False
    ).get_concrete_function()


def _to_tflite_script(job: Job) -> str:
    lines = [
        'named = lambda *x: {f"y{i:03}": y for i, y in enumerate(tf.nest.flatten(model(*x)))}',
        "flat = tf.function(named, input_signature=specs, autograph=False).get_concrete_function()",
        "converter = tf.lite.TFLiteConverter.from_concrete_functions([flat], tf.Module())",
    ]
    if job.half:
        lines += [
            "converter.optimizations = [tf.lite.Optimize.DEFAULT]",
            "converter.target_spec.supported_types = [tf.float16]",
        ]
    return "\n".join([*lines, "flatbuffer = converter.convert()"])


FUNCTION = Stage("build", _build, _build_script, needs=("tensorflow",))
TRACE = trace()
TO_TFLITE = Stage("convert", _to_tflite, _to_tflite_script, shared=True)
