"""What `oracle check` costs on ONNX Runtime, beside torch's own export and verification.

    python benchmarks/check_cost.py [--repeats N] [NAME ...]

Each side is a whole process, and they take turns. A name is a function of `models.py`.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

MODELS = Path(__file__).with_name("models.py")
PLAIN = """
import runpy, sys, torch
from torch.onnx.verification import verify_onnx_program

model, inputs = runpy.run_path(sys.argv[1])[sys.argv[2]]()
args, keywords = ((), inputs) if isinstance(inputs, dict) else ((inputs,), {})
program = torch.onnx.export(model, args, kwargs=keywords, verbose=False)
print(max(each.max_abs_diff for each in verify_onnx_program(program, args, keywords)))
"""


class Cost(NamedTuple):
    first_verdict: float
    whole: float
    # The peak of the processes' proportional set sizes, in GB.
    memory: float


def measure(command: list[str], with_memory: bool) -> Cost:
    """Reading the memory takes time itself, so a run gives either that or the times."""
    started, first, peak = time.monotonic(), 0.0, [0]
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
    with tempfile.TemporaryDirectory() as folder:
        process = psutil.Popen(
            command, cwd=folder, env=environment, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL
        )

        def watch() -> None:
            while with_memory and process.poll() is None:
                with suppress(psutil.Error):
                    family = [process, *process.children(recursive=True)]
                    peak.append(sum(each.memory_full_info().pss for each in family))
                time.sleep(0.1)

        threading.Thread(target=watch, daemon=True).start()
        for line in process.stderr:
            if not first and (b"right on the first inputs" in line or b": equivalent" in line):
                first = time.monotonic() - started
        if process.wait():
            sys.exit(f"{command[:3]} exited with {process.returncode}")
    whole = time.monotonic() - started
    return Cost(first or whole, whole, max(peak) / 1e9)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["resnet", "bert_base"])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument(
        "--memory", action="store_true", help="give the check's peak memory instead"
    )
    arguments = parser.parse_args()
    oracle = str(Path(sys.executable).with_name("oracle"))
    for name in arguments.names:
        check = [oracle, "check", f"{MODELS}:{name}", "--backends", "ort"]
        if arguments.memory:
            cost = measure(check, with_memory=True)
            print(f"{name}: {cost.memory:.2f} GB at the peak, in {cost.whole:.0f} s")
            continue
        plain = [sys.executable, "-c", PLAIN, str(MODELS), name]
        turns = [(measure(plain, False), measure(check, False)) for _ in range(arguments.repeats)]
        base = statistics.median(theirs.whole for theirs, _ in turns)
        first = statistics.median(ours.first_verdict for _, ours in turns)
        whole = statistics.median(ours.whole for _, ours in turns)
        print(
            f"{name}: plain {base:.1f} s; first verdict {first:.1f} s ({first / base:.2f}x); "
            f"whole check {whole:.1f} s ({whole / base:.2f}x)",
            flush=True,
        )


if __name__ == "__main__":
    main()
