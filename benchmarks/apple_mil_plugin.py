"""A pytest plugin that sends Apple's MIL op tests to the interpreter instead of Core ML."""

import gc
import random
import shutil
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

import numpy as np
import pytest

from oracle.mil import Invalid, Unverified, interpret, load
from oracle.mil.interpreter import op_types, supported_op_types

# The defaults of Apple's harness. Float32 is held to them even where a test asks for more slack.
FLOAT32_ATOL, FLOAT32_RTOL = 1e-4, 1e-5

# From best to worst. A case with several comparisons takes the worst.
VERDICTS = ("not compared", "folded", "rejected", "passed", "no kernel", "unverified", "failed")

_PLUMBING = {"const", "cast", "identity"}


@dataclass
class Case:
    verdict: str = "not compared"
    detail: str = ""
    precision: str = "float32"
    ops: set[str] = field(default_factory=set)

    def note(self, verdict: str, detail: str = "") -> None:
        if VERDICTS.index(verdict) > VERDICTS.index(self.verdict):
            self.verdict, self.detail = verdict, detail


class AppleTests:
    """Collects one `Case` per test. Off macOS the tests themselves compare no values."""

    def __init__(self, sample: int | None, seed: int) -> None:
        self.sample, self.seed = sample, seed
        self.cases: dict[str, Case] = {}
        self._case = Case()
        self._expects_rejection = False
        self._built_ops: set[str] = set()
        self._packages: list[str] = []
        self._patches = pytest.MonkeyPatch()

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        # Tests without a backend check constant folding or type inference, and run no model.
        items[:] = [item for item in items if "backend" in item.fixturenames]
        if self.sample is not None:
            items[:] = _spread_sample(items, self.sample, self.seed)

    def pytest_collection_finish(self) -> None:
        from coremltools.converters.mil.mil.ops.tests import testing_utils

        self._apple_convert = testing_utils.ct_convert
        self._patches.setattr(testing_utils, "ct_convert", self._convert)
        self._patches.setattr(testing_utils, "compare_backend", self._compare)

    def pytest_unconfigure(self) -> None:
        self._patches.undo()

    def pytest_runtest_setup(self, item: Any) -> None:
        import torch

        name = item.nodeid.rpartition("tests/")[2]
        self._case = self.cases[name] = Case()
        self._expects_rejection = "invalid_indices" in item.originalname
        # A case gets the same data in a sample as in the full run.
        seed = zlib.crc32(f"{self.seed} {name}".encode())
        random.seed(seed)
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        gc.freeze()  # Every conversion runs a full collection.

    def pytest_runtest_teardown(self) -> None:
        # Deleting thousands of packages at the end takes minutes.
        while self._packages:
            shutil.rmtree(self._packages.pop(), ignore_errors=True)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> None:
        if call.excinfo is not None and self._case.verdict == "not compared":
            self._case.detail = call.excinfo.exconly().splitlines()[0][:120]

    def _convert(self, program: Any, **options: Any) -> Any:
        self._built_ops = op_types(program)
        if missing := self._built_ops - supported_op_types():
            self._case.note("no kernel", ", ".join(sorted(missing)))
            pytest.skip("no kernel")
        model = self._apple_convert(program, **options)
        self._packages.append(model.package_path)
        return model

    def _compare(
        self,
        mlmodel: Any,
        input_key_values: dict[str, Any],
        expected_outputs: dict[str, Any] | None,
        atol: float,
        rtol: float,
        **_: Any,
    ) -> None:
        if not expected_outputs:
            return
        try:
            program = load(mlmodel.package_path)
            outputs = interpret(program, input_key_values)
        except Exception as error:
            self._case.note("failed", f"raised {error!r}")
            return
        if self._expects_rejection:
            # Such a test wants an error, and its expected values are placeholders.
            rejected = any(isinstance(output, Invalid) for output in outputs)
            self._case.note("rejected" if rejected else "failed", "indices out of range")
            return
        ops = op_types(program)
        if ops <= _PLUMBING and not self._built_ops <= _PLUMBING:
            self._case.note("folded")
            return
        self._case.ops |= ops
        expected = [np.asarray(value) for value in expected_outputs.values()]
        if _has_float16(program, [*input_key_values.values(), *expected]):
            self._case.precision = "float16"
            atol, rtol = max(100 * atol, 0.5), max(100 * rtol, 0.05)  # Apple's own rule.
        else:
            atol, rtol = min(atol, FLOAT32_ATOL), min(rtol, FLOAT32_RTOL)
        for output, wanted in zip(outputs, expected, strict=True):
            self._case.note(*judge(output, wanted, atol, rtol))


def judge(output: Any, expected: np.ndarray, atol: float, rtol: float) -> tuple[str, str]:
    """The verdict on one output, and why."""
    if isinstance(output, Invalid):
        return "failed", f"Invalid: {output.reason}"
    if isinstance(output, Unverified):
        verdicts = {judge(reading, expected, atol, rtol)[0] for reading in output.readings}
        if verdicts == {"failed"}:
            return "failed", f"no reading fits: {output.reason}"
        return "unverified", output.reason
    # Core ML has no scalar outputs.
    output, expected = (np.atleast_1d(each).astype(np.float64) for each in (output, expected))
    if output.shape != expected.shape:
        return "failed", f"shape {output.shape}, expected {expected.shape}"
    wrong = ~np.isclose(output, expected, rtol, atol, equal_nan=True)
    if wrong.any():
        first = f"{output[wrong][0]:.7g} for {expected[wrong][0]:.7g}"
        return "failed", f"{wrong.sum()} of {wrong.size} values differ, such as {first}"
    return "passed", ""


def _has_float16(program: Any, arrays: list[Any]) -> bool:
    from coremltools.converters.mil.mil import types

    def dtypes(block: Any) -> Iterator[Any]:
        for op in block.operations:
            yield from (var.dtype for var in op.outputs if not types.is_list(var.sym_type))
            for inner in op.blocks:
                yield from dtypes(inner)

    in_data = any(np.asarray(array).dtype == np.float16 for array in arrays)
    return in_data or types.fp16 in dtypes(program.functions["main"])


def _spread_sample(items: list[Any], size: int, seed: int) -> list[Any]:
    """Draw from each test function in turn: a few of them hold most of the cases."""
    shuffled = random.Random(seed).sample(items, len(items))
    by_function = defaultdict(list)
    for item in shuffled:
        by_function[item.nodeid.partition("[")[0]].append(item)
    groups = random.Random(seed).sample(sorted(by_function), len(by_function))
    rounds = zip_longest(*(by_function[name] for name in groups))
    return [item for batch in rounds for item in batch if item is not None][:size]
