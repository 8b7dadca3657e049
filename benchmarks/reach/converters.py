"""The share of each converter's op handlers, and of each optimiser's rules, that cases reach.

Each spec's static cases are converted, and not run: `--examples` of them, chosen as a cell's are.
"""

import argparse
import contextlib
import multiprocessing
import os
import tempfile
from collections.abc import Sequence

import handlers
import rules

from oracle import Spec
from oracle.backends import routes
from oracle.core.case import Case
from oracle.discovery.catalogue import built_in
from oracle.generate.build import build
from oracle.generate.coverage import select
from oracle.generate.points import candidates
from oracle.generate.space import Space
from oracle.route import Job

# A route -> the last of its stages that has a handler or a rule.
ROUTES = {
    "torch.onnx.ort": "load",
    "torch.onnx-legacy.ort": "load",
    "tf.onnx.ort": "load",
    "torch.tvm": "import",
    "tf.onnx.tvm": "import",
    "torch.coreml": "convert",
    "tf.coreml": "convert",
}
# Specs for one process. A converter that crashes loses only these.
SHARE = 12
Reaches = dict[str, handlers.Reach]


def cases_of(spec: Spec, source: str, count: int) -> list[Case]:
    space = Space(spec, source)
    allowed = {"precision": ["float32"], "dynamic": ["static"]}
    points = select(space, candidates(space, 0, allowed, lambda p: p["batch"] > 0), count).points
    return [build(space, point) for point in points]


def convert(spec: Spec, name: str, cases: list[Case]) -> None:
    route, product = routes()[name][1], None
    job = Job(cases, spec.call(route.source).function, {})
    try:
        with tempfile.TemporaryDirectory() as job.folder:
            for stage in route.stages:
                stage.speed_up()
                product = stage.run(product, job)
                if stage.name == ROUTES[name]:
                    return
    except Exception:
        # One refusal ends a whole pack before the other cases have reached their handlers.
        for case in cases if len(cases) > 1 else ():
            convert(spec, name, [case])


def convert_all(
    specs: Sequence[Spec], args: argparse.Namespace, reaches: Reaches, pipe: object
) -> None:
    for descriptor in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    for spec in specs:
        cases = {
            each: cases_of(spec, each, args.examples) for each in ("torch", "tf") if spec.call(each)
        }
        for name in args.routes.split(","):
            if chosen := cases.get(routes()[name][1].source):
                convert(spec, name, chosen)
        pipe.send(reaches)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=int, default=3)
    parser.add_argument("--ops", help="only these, separated by commas")
    parser.add_argument("--routes", default=",".join(ROUTES))
    parser.add_argument("--missed", action="store_true", help="also name what was not reached")
    args = parser.parse_args()
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    reaches = {name: watch() for name, watch in (handlers.WATCHERS | rules.WATCHERS).items()}
    specs = [e.spec for e in built_in() if not args.ops or e.spec.name in args.ops.split(",")]
    context, total = multiprocessing.get_context("fork"), {n: handlers.Reach() for n in reaches}
    for start in range(0, len(specs), SHARE):
        ours, theirs = context.Pipe(duplex=False)
        share = specs[start : start + SHARE]
        child = context.Process(target=convert_all, args=(share, args, reaches, theirs))
        child.start()
        theirs.close()
        with contextlib.suppress(EOFError):
            while True:
                for name, reach in ours.recv().items():
                    total[name].registered |= reach.registered
                    total[name].entered |= reach.entered
        child.join()
        if child.exitcode:
            print(f"a converter crashed among {', '.join(spec.name for spec in share)}")
    for name, reach in total.items():
        entered, registered = len(reach.entered), len(reach.registered)
        print(f"{name:32} {entered:4} of {registered:4}  {entered / max(registered, 1):.0%}")
        if args.missed:
            print("   ", *sorted(reach.registered - reach.entered))


if __name__ == "__main__":
    main()
