"""Plant each fault in a 24-layer transformer, and count the seeds on which its node is named.

python -m benchmarks.lossy.planted [--first-seed N] [--seeds N]
"""

import argparse
import os
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np

from oracle.core.quantisation import Diagnosis
from oracle.execute.pool import Pool
from oracle.runs.check import check
from oracle.runs.model_options import ModelOptions

from . import faults


def diagnosis_of(file: Path, pool: Pool, is_kernel_wrong: bool = False) -> Diagnosis:
    settings = {"onnxruntime": {"setup": f"{faults.__file__}:wrong_kernel"}}
    source = str(file.with_name("source.pt2"))
    options = ModelOptions(
        str(file), None, against=source, settings=settings if is_kernel_wrong else {}, budget=0
    )
    with tempfile.TemporaryDirectory() as folder:
        (cell,) = check(options, folder, pool).cells
    return cell.diagnosis or Diagnosis("not verified")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--layers", type=int, default=24)
    arguments, counts = parser.parse_args(), Counter[str]()
    with tempfile.TemporaryDirectory() as temporary, closing(Pool({})) as pool:
        folder = Path(temporary)
        os.environ[faults.NODE_FILE] = str(folder / "node")
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds):
            faults.write(folder, arguments.layers, seed)
            for precision in ("float16", "int4"):
                answer = diagnosis_of(folder / f"{precision}.onnx", pool).answer
                counts[f"honest {precision} passes"] += answer == "honest loss"
            for place, fault in enumerate(faults.FAULTS):
                file, node = fault(folder, np.random.default_rng([seed, place]))
                found = diagnosis_of(file, pool, fault is faults.scaled_kernel)
                is_named = found.answer == "bug" and f"{found.node}/".startswith(f"{node}/")
                counts[f"{fault.__name__} is named"] += is_named
                print(
                    f"seed {seed}, {fault.__name__} in {node}: {found.answer} {found.node}",
                    flush=True,
                )
    for name, count in counts.items():
        print(f"{name} on {count} of {arguments.seeds} seeds")


if __name__ == "__main__":
    main()
