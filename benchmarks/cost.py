"""CPU time for each case of the quick profile: this checkout against another installed version.

    python benchmarks/cost.py OTHER/bin/python [--specs 40]

Both run at the same time, so that they share the machine's load. They get the same specs, evenly
spaced among those that the other version has. Imports, references and the report all count.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

BACKENDS = "torch,tf,ort,tvm,coreml,litert"


def sample(python: str, count: int, folder: str) -> list[str]:
    command = [Path(python).with_name("oracle"), "list"]
    listed = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    names = sorted(line.split()[0] for line in listed.splitlines() if line.endswith(".py"))
    return [names[place * len(names) // count] for place in range(count)]


def cpu_seconds(process: psutil.Process) -> float:
    """With all that it has started, whether those still run or have ended."""
    with suppress(psutil.NoSuchProcess):
        return sum(sum(x.cpu_times()[:4]) for x in (process, *process.children(recursive=True)))
    return 0


def main(other: str, count: int, folder: str) -> None:
    ops = ",".join(sample(other, count, folder))
    options = [f"--backends={BACKENDS}", f"--oracle-ops={ops}"]
    runs = {
        name: psutil.Popen(
            [python, "-m", "pytest", *options, f"--oracle-report={name}"],
            cwd=folder,
            stdout=subprocess.DEVNULL,
        )
        for name, python in (("other", other), ("this", sys.executable))
    }
    seconds = dict.fromkeys(runs, 0.0)
    while running := [name for name, process in runs.items() if process.poll() is None]:
        seconds |= {name: max(seconds[name], cpu_seconds(runs[name])) for name in running}
        time.sleep(1)
    print(ops, "\n| version | exit | cases | CPU s | ms a case |\n|---|---|---|---|---|")
    for name, process in runs.items():
        cells = json.loads(Path(folder, name, "matrix.json").read_bytes())["cells"]
        cases = sum(cell.get("cases", 0) for cell in cells)
        print(
            f"| {name} | {process.returncode} | {cases} | {seconds[name]:.0f} "
            f"| {1000 * seconds[name] / cases:.0f} |"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", help="the Python of the other version's environment")
    parser.add_argument("--specs", type=int, default=40)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        main(str(Path(arguments.other).absolute()), arguments.specs, temporary)
