"""Hold the oracle's verdicts to ONNX's own node tests, from the installed package.

    python benchmarks/onnx_node_tests.py [--backends A,B] [--sample N] [--seed N]

Each test's model runs on its own inputs. The runtime's outputs are then judged twice: by the
oracle, and by the test's expected outputs and tolerance. Each disagreement is printed.
"""

import argparse
import random
import tempfile
import warnings
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.loader import load_model_tests

from oracle.core.model import InputPlan
from oracle.errors import OracleError, UsageError
from oracle.execute.executor import Executor
from oracle.execute.model_runner import ModelRunner, subject_of
from oracle.execute.pool import Pool
from oracle.runs import check_routes
from oracle.runs.model_options import ModelOptions
from oracle.runs.source_file import source_of


def has_plain_tensors(test) -> bool:
    inputs, outputs = test.data_sets[0]
    arrays = [*inputs, *outputs]
    are_plain = all(
        isinstance(x, np.ndarray | np.generic) and x.dtype.kind in "biuf" for x in arrays
    )
    return bool(inputs) and are_plain


def passes_its_test(test, outputs: list[np.ndarray]) -> bool:
    expected = test.data_sets[0][1]
    return len(outputs) == len(expected) and all(
        (got.shape, got.dtype) == (want.shape, want.dtype)
        and np.allclose(got, want, test.rtol, test.atol, equal_nan=True)
        for got, want in zip(outputs, expected, strict=True)
    )


def outcomes(test, backends: str, pool: Pool, folder: str) -> dict[str, str]:
    """For each route, how the two verdicts compare."""
    onnx.save(test.model, file := Path(folder, "model.onnx"))
    names = [each.name for each in test.model.graph.input]
    inputs = dict(zip(names, map(np.asarray, test.data_sets[0][0]), strict=True))
    options = ModelOptions(str(file), backends, input_plan=InputPlan(inputs=[inputs]), timeout=30)
    wanted, found = options.wanted(), {}
    with source_of(options, wanted, folder, pool) as source:
        piece = source.worker.request(source.opening("given")).source
        for target in check_routes.choose(source.targets, wanted, "", "float32").targets:
            executor = Executor(pool, target.backend, target.route, options.timeout)
            result = executor.unjudged(subject_of(piece), piece.case)
            if result.failure:
                found[target.name] = "the runtime fails"
                continue
            ours = ModelRunner(target.name, source.worker, piece, executor).run_whole(piece)
            if ours.outcome == "unverified":
                found[target.name] = "not verified"
            elif ours.failed != passes_its_test(test, [x.array for x in result.runs[0]]):
                found[target.name] = "both wrong" if ours.failed else "both right"
            else:
                found[target.name] = "DISAGREE"
                print(
                    f"{test.name} on {target.name}: {ours.outcome} {ours.message[:150]}", flush=True
                )
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backends", default="ort")
    parser.add_argument("--sample", type=int, help="default: all")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with warnings.catch_warnings(action="ignore"):
        # It makes the tests as it is imported, from NumPy's global generator.
        every = load_model_tests(kind="node")
    tests = sorted(filter(has_plain_tensors, every), key=lambda each: each.name)
    print(f"{len(tests)} of {len(every)} tests have only tensors of NumPy's own dtypes")
    tests = random.Random(args.seed).sample(tests, args.sample or len(tests))
    counts = Counter[tuple[str, str]]()
    with closing(Pool({})) as pool:
        for test in tests:
            try:
                with tempfile.TemporaryDirectory() as folder:
                    counts.update(outcomes(test, args.backends, pool, folder).items())
            except (UsageError, OracleError) as error:
                counts["the oracle", "refuses the model"] += 1
                print(f"{test.name}: refused: {str(error).splitlines()[0][:150]}", flush=True)
    for (route, outcome), count in sorted(counts.items()):
        print(f"{route:<16} {outcome:<18} {count}")


if __name__ == "__main__":
    main()
