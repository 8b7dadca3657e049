"""Hold the MIL interpreter to the op tests that ship in the coremltools wheel.

    python benchmarks/apple_mil.py [--sample N] [--seed N] [-k EXPRESSION] [--json FILE]

Exits with 1 if under 99% of the cases that compared values pass.
"""

import argparse
import contextlib
import importlib.util
import json
import logging
import os
import sys
import tempfile
import time
from collections import Counter
from dataclasses import asdict
from pathlib import Path

import pytest
from apple_mil_plugin import VERDICTS, AppleTests, Case

from oracle.mil.interpreter import supported_op_types

TARGET = 0.99

# These test only ops that have no kernel, and are slow to collect.
LEFT_OUT = ("compression", "constexpr_ops", "quantization", "random", "states", "coreml_dialect")


def run(sample: int | None, seed: int, keyword: str) -> dict[str, Case]:
    os.environ.update(
        PYMIL_TEST_TARGETS="mlprogram",
        INCLUDE_MIL_FP32_UNIT_TESTS="1",
        PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
        ORT_DISABLE_TELEMETRY="1",
        TQDM_DISABLE="1",
    )
    logging.disable(logging.CRITICAL)
    spec = importlib.util.find_spec("coremltools")
    if spec is None or spec.origin is None:
        sys.exit("coremltools is not installed")
    tests = Path(spec.origin).parent / "converters/mil/mil/ops/tests"
    plugin = AppleTests(sample, seed)
    arguments = [str(tests), f"--rootdir={tests}", "-c", os.devnull, "-k", keyword, "-q"]
    arguments += ["--tb=no", "--no-summary", "--assert=plain", "-W", "ignore"]
    arguments += ["-p", "no:cacheprovider"]
    arguments += [f"--ignore-glob={tests}/*/test_{name}.py" for name in LEFT_OUT]
    # coremltools keeps each package until exit, and some tests write to the current folder.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        tempfile.tempdir = folder
        with contextlib.redirect_stdout(sys.stderr):
            status = pytest.main(arguments, plugins=[plugin])
        tempfile.tempdir = None
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        sys.exit(f"Apple's tests did not run: {status!r}")
    return plugin.cases


def report(cases: dict[str, Case]) -> float:
    """Print the results and return the share of compared cases that passed."""
    counts = Counter(case.verdict for case in cases.values())
    for verdict in VERDICTS:
        print(f"{verdict}: {counts[verdict]}")
        reasons = Counter(
            f"{name.partition('[')[0]}: {case.detail}" if verdict == "failed" else case.detail
            for name, case in cases.items()
            if case.verdict == verdict and case.detail
        )
        for reason, count in reasons.most_common():
            print(f"  {count:5}  {reason}")

    passed = [case for case in cases.values() if case.verdict == "passed"]
    covered = Counter((op, case.precision) for case in passed for op in case.ops)
    print(f"\n{'passing cases by kernel':32}float32  float16")
    for op in sorted(supported_op_types()):
        print(f"{op:32}{covered[op, 'float32']:7}  {covered[op, 'float16']:7}")
    uncovered = supported_op_types() - {op for op, _ in covered}
    print(f"\nnot covered, of {len(supported_op_types())}: {', '.join(sorted(uncovered))}")

    for precision in ("float32", "float16"):
        verdicts = Counter(case.verdict for case in cases.values() if case.precision == precision)
        print(f"{precision}: {verdicts['passed']} passed, {verdicts['failed']} failed")
    compared = counts["passed"] + counts["failed"]
    share = counts["passed"] / max(1, compared)
    print(f"{counts['passed']} of {compared} compared cases passed ({share:.2%})")
    return share


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sample", type=int, help="run this many cases, spread over the tests")
    parser.add_argument("--seed", type=int, default=0, help="seed of the sample and the test data")
    parser.add_argument("-k", default="", dest="keyword", help="select tests, as in pytest")
    parser.add_argument("--json", type=Path, help="also write every case to this file")
    options = parser.parse_args()
    cases = run(options.sample, options.seed, options.keyword)
    if options.json:
        records = {name: asdict(case) for name, case in cases.items()}
        options.json.write_text(json.dumps(records, indent=1, default=sorted))
    share = report(cases)
    print(f"{time.process_time():.0f} s of CPU")
    return 0 if share >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
