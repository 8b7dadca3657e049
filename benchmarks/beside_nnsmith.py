"""NNSmith on ONNX Runtime or TVM, to set beside `oracle graphs` for the same time.

    pip install --no-deps --target nns nnsmith==0.1.0 z3-solver omegaconf multipledispatch appdirs
    PYTHONPATH=nns python benchmarks/beside_nnsmith.py tvm --budget 300

Its generator, its choice of ops and its comparison are its own, at its defaults. Its drivers call
APIs that are gone, so they are replaced here. The time to choose its ops is not counted.
"""

import argparse
import functools
import logging
import multiprocessing
import os
import random
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnx
import torch
from multipledispatch import dispatch
from nnsmith.backends import BackendFactory
from nnsmith.graph_gen import model_gen
from nnsmith.materialize import Model, Symptom, TestCase
from nnsmith.materialize.onnx import ONNXModel
from nnsmith.narrow_spec import auto_opset
from nnsmith.util import set_seed

from oracle.judge.exceptions import signature

# It was written for the exporter that traces, which was the only one.
torch.onnx.export = functools.partial(torch.onnx.export, dynamo=False)
DEFAULTS = {"method": "symbolic-cinit", "max_nodes": 5, "max_elem_per_tensor": 2**16}


class OnnxRuntime(BackendFactory):
    system_name = "onnxruntime"

    @dispatch(ONNXModel)
    def make_backend(self, model: Any) -> Any:
        import onnxruntime

        options, names = onnxruntime.SessionOptions(), [*model.output_like]
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        session = onnxruntime.InferenceSession(model.native_model.SerializeToString(), options)
        return lambda feeds: dict(zip(names, session.run(names, feeds), strict=True))


class Tvm(BackendFactory):
    system_name = "tvm"

    @dispatch(ONNXModel)
    def make_backend(self, model: Any) -> Any:
        import tvm
        from tvm.relax.frontend.onnx import from_onnx

        built = tvm.compile(from_onnx(model.native_model), tvm.target.Target({"kind": "llvm"}))
        main = tvm.relax.VirtualMachine(built, tvm.cpu())["main"]

        def run(feeds: Any) -> Any:
            given = [feeds[each.name] for each in model.native_model.graph.input]
            result = main(*map(tvm.runtime.tensor, given))
            results = [result] if hasattr(result, "numpy") else result
            return dict(zip(model.output_like, (each.numpy() for each in results), strict=True))

        return run


def fuzz(factory: Any, kind: Any, opset: Any, deadline: float, folder: Path, pipe: Any) -> None:
    """Sends how each graph ended."""
    while time.monotonic() < deadline:
        set_seed(seed := random.SystemRandom().getrandbits(32))
        try:
            graph = model_gen(opset=opset, seed=seed, timeout_ms=10_000, **DEFAULTS)
            model = kind.from_gir(graph.make_concrete())
            model.refine_weights()
            case = TestCase(model, model.make_oracle())
        except Exception:
            pipe.send("not generated")
            continue
        if not (bug := factory.verify_testcase(case)):
            pipe.send("passed")
        elif bug.symptom == Symptom.INCONSISTENCY:
            # It reduces nothing, so the file is kept for `oracle check` to name the op.
            onnx.save(model.native_model, folder / f"{seed}.onnx")
            case.oracle.dump(folder / f"{seed}.pkl")
            pipe.send("a wrong result")
        else:
            pipe.send(signature(bug.log.strip().splitlines()[-1]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtime", choices=["ort", "tvm"])
    parser.add_argument("--budget", type=float, default=300)
    parser.add_argument("--wrong", type=Path, default="reports/nnsmith", help="for wrong graphs")
    args = parser.parse_args()
    args.wrong.mkdir(parents=True, exist_ok=True)
    logging.disable()
    torch.set_num_threads(1)
    factory, kind = {"ort": OnnxRuntime, "tvm": Tvm}[args.runtime](), Model.init("onnx", "cpu")
    kind.add_seed_setter()
    opset = auto_opset(kind, factory)
    ends, deadline = Counter[str](), time.monotonic() + args.budget
    context = multiprocessing.get_context("fork")
    while time.monotonic() < deadline:
        ours, theirs = context.Pipe(duplex=False)
        given = (factory, kind, opset, deadline, args.wrong, theirs)
        (child := context.Process(target=fuzz, args=given)).start()
        theirs.close()
        with suppress(EOFError):
            while True:
                ends[ours.recv()] += 1
        child.join()
        ends["a crash"] += bool(child.exitcode)
    graphs = ends.total() - ends["not generated"]
    print(f"{len(opset)} ops; {graphs} graphs, or {graphs / args.budget:.1f} a second")
    for end, count in ends.most_common():
        print(f"{count:6} {end}")


if __name__ == "__main__":
    main()
