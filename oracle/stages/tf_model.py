"""A job as a TensorFlow function, and as a TFLite flatbuffer."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from oracle.core.finding import Part
from oracle.route import Job, Kept, Stage
from oracle.stages.quantiser import in_blocks, is_static, per_channel, scheme

# What the TFLite converter can lower a float32 model to.
TFLITE_PRECISIONS = ("float16",)
TFLITE_REFUSALS = "needs_flex_ops|neither a custom op nor a flex op"


def _inputs(job: Job) -> list[tuple[list[int | None], str, str]]:
    return [(feed.shape, feed.example.dtype.name, feed.name) for feed in job.feeds]


def signature(job: Job) -> list[Any]:
    import tensorflow as tf

    return [tf.TensorSpec(*each) for each in _inputs(job)]


def runner(model: Callable[..., Any]) -> Callable[[Sequence[np.ndarray]], list[np.ndarray]]:
    import tensorflow as tf

    def run(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        results = tf.nest.flatten(model(*map(tf.constant, arrays)))
        return [each.numpy() for each in results if each is not None]

    return run


def _build(_: None, job: Job) -> Callable[..., Any]:
    import tensorflow as tf

    def model(*feeds: Any) -> Any:
        return job.call(tf, feeds, {name: tf.constant(a) for name, a in job.constants.items()})

    return model


def trace(jit: bool = False) -> Stage:
    def run(model: Callable[..., Any], job: Job) -> Any:
        import tensorflow as tf

        specs = [tf.TensorSpec(*each) for each in _inputs(job)]
        function = tf.function(model, specs, autograph=False, jit_compile=jit or None)
        function.get_concrete_function()
        return function

    part: Part = "converter" if jit else "exporter"
    # Each converter works on a copy of the traced graph.
    return Stage("trace", run, component="tensorflow", part=part, shared=True)


def sortable_names(job: Job) -> list[str]:
    """The model's own names for its outputs, if they sort in its order. Otherwise empty."""
    return job.result_names if job.result_names == sorted(job.result_names) else []


def with_named_outputs(function: Any, names: Sequence[str] = ()) -> Any:
    """A signature cannot be nested, and converters permute outputs, so their names must sort."""
    import tensorflow as tf

    def named_outputs(*feeds: Any) -> dict[str, Any]:
        results = tf.nest.flatten(function.python_function(*feeds))
        keys = names or [f"output_{index:03}" for index in range(len(results))]
        return dict(zip(keys, results, strict=True))

    return tf.function(named_outputs, function.input_signature, autograph=False)


def _with_variables(function: Any, owner: Any, state: dict[int, int]) -> Any:
    """It keeps each of these feeds, and takes its next value from that output."""
    import tensorflow as tf

    specs = function.input_signature
    owner.state = [tf.Variable(tf.zeros(specs[feed].shape, specs[feed].dtype)) for feed in state]

    def with_state(*own: Any) -> Any:
        stream, held = iter(own), dict(zip(state, owner.state, strict=True))
        feeds = [held[i].read_value() if i in held else next(stream) for i in range(len(specs))]
        results = function.python_function(*feeds)
        for feed, output in state.items():
            held[feed].assign([*results.values()][output])
        return results

    own_specs = [each for feed, each in enumerate(specs) if feed not in state]
    return tf.function(with_state, own_specs, autograph=False)


def _to_tflite(function: Any, job: Job) -> bytes:
    import tensorflow as tf

    flat = with_named_outputs(function, sortable_names(job))
    # With a trackable object, the flatbuffer gets a signature, and so names.
    owner = tf.Module()
    if job.own_state:
        flat = _with_variables(flat, owner, job.own_state)
    converter = tf.lite.TFLiteConverter.from_concrete_functions(
        [flat.get_concrete_function()], owner
    )
    if job.precision in TFLITE_PRECISIONS:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.target_spec.supported_types = [tf.as_dtype(job.precision)]
    if job.is_quantised and not in_blocks(job):
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if not per_channel(job) and not in_blocks(job):
        # The converter has no public way to ask for one scale for a whole weight.
        converter._experimental_disable_per_channel = True
    if is_static(job):
        taken = [each.name for each in flat.input_signature]
        converter.representative_dataset = lambda: (
            {name: x for name, x in zip(job.names, arrays, strict=True) if name in taken}
            for arrays in job.calibration
        )
    if scheme(job) == "static_u8s8":
        converter.inference_input_type = converter.inference_output_type = tf.uint8
    if scheme(job) == "static_s16s8":
        converter.target_spec.supported_ops = [
            tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8,
            tf.lite.OpsSet.TFLITE_BUILTINS,
        ]
    flatbuffer = converter.convert()
    return flatbuffer


def _read_flatbuffer(path: str, job: Job) -> bytes:
    import pathlib

    flatbuffer = pathlib.Path(path).read_bytes()
    return flatbuffer


TFLITE_FILE = Kept(
    "model.tflite",
    lambda flatbuffer, path, job: Path(path).write_bytes(flatbuffer),
    _read_flatbuffer,
)
FUNCTION = Stage("build", _build, needs=("tensorflow",))
TRACE = trace()
TO_TFLITE = Stage("convert", _to_tflite, kept=TFLITE_FILE, component="tensorflow", part="converter")
