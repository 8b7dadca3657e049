"""The gate after a runtime's upgrade, and a first run: this version beside another.

    python benchmarks/gate.py OTHER/bin/python --route torch.onnx.ort --before onnxruntime==1.31.1
    python benchmarks/gate.py OTHER/bin/python --route tf.tflite --before ai-edge-litert==2.3.0

Each version records a baseline with the older runtime, and then gates the installed one on it. Both
run at the same time, as whole processes, on the same specs. It needs pip, for the older runtime.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cost import sample

from oracle.backends import routes


def timed(python: str, arguments: list[str], folder: Path, overlay: str) -> tuple[float, int]:
    started = time.monotonic()
    done = subprocess.run(
        [python, "-m", "pytest", *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": overlay},
        stdout=subprocess.DEVNULL,
    )
    return time.monotonic() - started, done.returncode


def verdicts(report: Path) -> dict[tuple[str, str], str]:
    with zipfile.ZipFile(report / "cases.zip") as archive:
        cells = json.loads(archive.read("index.json"))["cells"]
    return {(cell, case): outcome for cell, records in cells.items() for case, outcome in records}


def main(other: str, route: str, before: str, count: int, folder: Path) -> None:
    overlay = str(folder / "before")
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", overlay, before]
    subprocess.run(pip, check=True)
    chosen = [f"--backends={routes()[route][0].name}", f"--oracle-routes={route}"]
    first = ["--oracle-profile=release", f"--oracle-ops={','.join(sample(other, count, folder))}"]
    steps = {
        "first run": (lambda name: [*first, f"--oracle-report={name}"], overlay),
        "gate": (lambda name: [f"--oracle-baseline={name}", f"--oracle-report={name}-gate"], ""),
    }
    print("| step | other, s | exit | this, s | exit | ratio |\n|---|---|---|---|---|---|")
    for step, (arguments, path) in steps.items():
        with ThreadPoolExecutor() as threads:
            runs = [
                threads.submit(timed, python, [*chosen, *arguments(name)], folder, path)
                for name, python in (("other", other), ("this", sys.executable))
            ]
        (old, old_exit), (new, new_exit) = (each.result() for each in runs)
        print(f"| {step} | {old:.1f} | {old_exit} | {new:.1f} | {new_exit} | {old / new:.2f}x |")
    old, new = (verdicts(folder / f"{name}-gate") for name in ("other", "this"))
    both = old.keys() & new.keys()
    same = sum(old[each] == new[each] for each in both)
    print(f"{len(old)} and {len(new)} cases. Of the {len(both)} in both, {same} have one verdict.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", help="the Python of the other version's environment")
    parser.add_argument("--route", default="torch.onnx.ort")
    parser.add_argument("--before", default="onnxruntime==1.31.1", help="the older runtime")
    parser.add_argument("--specs", type=int, default=40)
    parser.add_argument("--folder", type=Path, help="keeps the reports")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        (kept := (given.folder or Path(temporary)).absolute()).mkdir(exist_ok=True)
        main(str(Path(given.other).absolute()), given.route, given.before, given.specs, kept)
