import numpy as np
import pytest


@pytest.fixture(scope="session")
def ct():
    return pytest.importorskip("coremltools")


@pytest.fixture(scope="session")
def mb(ct):
    return ct.converters.mil.Builder


@pytest.fixture
def build(ct, mb):
    """Build a MIL program whose inputs are like these arrays; `dynamic` makes sizes symbolic."""
    from coremltools.converters.mil.mil import Function, Program, get_new_symbol, types

    def build(body, feeds, dynamic=False, opset="iOS17"):
        inputs = {
            name: mb.placeholder(
                tuple(get_new_symbol() if dynamic else size for size in feed.shape),
                types.numpy_type_to_builtin_type(feed.dtype),
            )
            for name, feed in feeds.items()
        }
        with Function(inputs, opset_version=ct.target[opset]) as function:
            outputs = body(**function.inputs)
            function.set_outputs(list(outputs) if isinstance(outputs, list | tuple) else [outputs])
        program = Program()
        program.add_function("main", function)
        return program

    return build


@pytest.fixture
def run(build):
    """Build a program and interpret it. Lists become float32 or int32 arrays."""
    from oracle.mil import interpret

    def as_array(value):
        if isinstance(value, np.ndarray):
            return value
        array = np.array(value)
        return array.astype(np.float32 if array.dtype.kind == "f" else np.int32)

    def run(body, dynamic=False, opset="iOS17", **feeds):
        feeds = {name: as_array(value) for name, value in feeds.items()}
        return interpret(build(body, feeds, dynamic, opset), feeds)

    return run
