"""How many real architectures work on each route, before and after `oracle fix`.

    python benchmarks/fix.py [NAME ... | --unseen] [--routes A,B] [--output DIR]

The models are those of `models.py`, with static shapes. No route stands in for another.
"""

import argparse
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import models
from audit.driver import changes_of

from oracle.errors import OracleError, UsageError
from oracle.execute.pool import Pool
from oracle.runs.fix import BUDGET, fix
from oracle.runs.model_options import ModelOptions

ROUTES = "torch.onnx.ort,torch.tvm,torch.export.coreml"


def main(names: list[str], routes: str, output: Path) -> None:
    before, after = Counter[str](), Counter[str]()
    with closing(Pool({})) as pool:
        pool.model("transformers.modeling_utils")
        for name in names:
            started = time.monotonic()
            options = ModelOptions(f"{models.__file__}:{name}", None, routes, budget=BUDGET)
            try:
                with tempfile.TemporaryDirectory() as folder:
                    result = fix(options, output / name, folder, warm=pool)
            except (UsageError, OracleError) as error:
                print(f"{name:<26} not run: {error}", flush=True)
                continue
            print(f"{name:<26} {time.monotonic() - started:.0f} s", flush=True)
            for each in result.routes:
                before[each.route] += not each.before
                after[each.route] += each.verified
                how = ", ".join(changes_of(each)) or "as it is"
                how = how if each.verified else f"FAILS: {each.problem[:200]}"
                print(f"  {each.route:<22} {how}", flush=True)
    for route in routes.split(","):
        print(f"{route}: of {len(names)}, {before[route]} work before and {after[route]} after")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", default=models.TORCH)
    parser.add_argument("--unseen", action="store_true", help="ten other architectures")
    parser.add_argument("--routes", default=ROUTES)
    parser.add_argument("--output", type=Path, help="default: a temporary folder")
    arguments = parser.parse_args()
    names = [*models.UNSEEN, *models.UNSEEN_VISION] if arguments.unseen else arguments.names
    with tempfile.TemporaryDirectory() as temporary:
        main(names, arguments.routes, arguments.output or Path(temporary))
