"""Run `oracle fix` on a set of models, and print a line for each.

    python -m benchmarks.unwrapped vision|diffusion|examples|auto_models|decoders [NAME ...]

It needs transformers, torchvision, ultralytics, diffusers and onnx-diagnostic.
"""

import argparse
import importlib
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from oracle.errors import OracleError, UsageError
from oracle.execute.pool import Pool
from oracle.runs.fix import BUDGET, FixResult, fix
from oracle.runs.model_options import ModelOptions

from . import audit, audit_generation

# The sets that a seed draws from.
DRAWN = ("auto_models", "decoders")


def models_of(arguments: argparse.Namespace) -> Iterator[tuple[str, str]]:
    module = importlib.import_module(f"{__package__}.{arguments.set}")
    if arguments.set in DRAWN:
        yield from module.drawn(arguments.seed, arguments.names)
    else:
        yield from ((name, f"{module.__file__}:{name}") for name in module.NAMES)


def outcome_of(options: ModelOptions, output: Path, pool: Pool, seconds: int) -> tuple[str, str]:
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.alarm(seconds)
    try:
        with tempfile.TemporaryDirectory() as folder:
            result = fix(options, output, folder, warm=pool)
    except (UsageError, OracleError) as error:
        return "no verdict", str(error)
    except KeyboardInterrupt:
        result = FixResult(output, complete=False)
    finally:
        was_stopped = not signal.alarm(0)
    if not result.complete and not was_stopped:
        raise KeyboardInterrupt
    if not result.complete:
        pool.close()
        return "no verdict", f"stopped after {seconds} s"
    last = result.routes[-1]
    if result.verified:
        changes = [x.kind for x in last.refusals if x.remedy]
        changes += [change.rewrite for each in last.mended for change in each.changes]
        auditor = audit_generation if last.generated else audit
        # Off macOS, nothing can run a Core ML file.
        can_run = last.backend != "coreml" or sys.platform == "darwin"
        folder = result.folders[last.route]
        audited = auditor.audit(str(options.model), folder) if can_run else "not audited"
        return "ships", f"{', '.join(dict.fromkeys([last.route, *changes]))}; {audited}"
    return "not shipped", " / ".join(each.problem[:200] for each in result.routes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=["vision", "diffusion", "examples", *DRAWN])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--backend", default="ort")
    parser.add_argument("--seed", type=int, default=0, help="for the draw of model types")
    parser.add_argument("--count", type=int, default=1000, help="stop after so many models")
    parser.add_argument("--budget", type=float, default=BUDGET, metavar="SECONDS")
    parser.add_argument("--limit", type=int, default=900, metavar="SECONDS", help="for one model")
    parser.add_argument("--output", type=Path, default=Path("reports/unwrapped"))
    arguments, counts = parser.parse_args(), Counter[str]()
    with closing(Pool({})) as pool:
        for name, model in models_of(arguments):
            if arguments.set in DRAWN:
                # Each model is loaded in a fork, which would otherwise import this again.
                pool.model("transformers.modeling_utils")
            if not model:
                print(
                    f"{name}: left out, since no small form of it runs on text, images or audio",
                    flush=True,
                )
            elif name in (arguments.names or [name]):
                started, options = (
                    time.monotonic(),
                    ModelOptions(model, arguments.backend, budget=arguments.budget),
                )
                outcome, detail = outcome_of(
                    options, arguments.output / name, pool, arguments.limit
                )
                counts[outcome] += 1
                print(
                    f"{name}: {outcome} ({time.monotonic() - started:.0f} s): {detail}", flush=True
                )
            if counts.total() == arguments.count:
                break
    print(", ".join(f"{outcome}: {count}" for outcome, count in counts.items()))


if __name__ == "__main__":
    main()
