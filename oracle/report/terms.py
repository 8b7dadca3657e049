"""The terms that the page uses, each with the explanation that it gives in place."""

TERMS = {
    "source": "The framework in which the model is written.",
    "route": "The way from a source framework, through its converters, to a runtime. "
    "torch.onnx.ort is PyTorch, exported to ONNX, and run on ONNX Runtime.",
    "backend": "The runtime in which a route ends.",
    "cell": "One op on one route, with static or dynamic shapes, in one precision.",
    "case": "One call of an op, with its arguments and its input values.",
    "ordinary": "A case with nothing extreme in its data. Batch 1, a dynamic batch, int64 indices "
    "and a -inf attention mask are ordinary. A finding is ordinary if any ordinary case shows it.",
    "edge": "A case with an empty tensor, a non-finite value, a dtype's limit, or degenerate "
    "arguments: an empty or undefined result, or a lower bound above the upper one.",
    "shapes": "Static: converted for the sizes at which it runs. "
    "Dynamic: converted once, then run at several sizes.",
    "precision": "The number format in which the converted model computes.",
    "dtype": "The type of a case's data. Indices and masks do not count. "
    "Mixed means that it has several, as a cast does.",
    "pass": "At least one case was verified, and none failed. This covers only the cases run.",
    "WRONG": "Silently wrong: the route raised no error, and gave wrong values, or a wrong shape, "
    "dtype or structure.",
    "error": "The route raised an error, crashed or timed out.",
    "refused": "The route says that it does not support this.",
    "unchecked": "Nothing is known. Unverified: no case could be judged. No case: none of the "
    "chosen kind was run. BROKEN: the test could not run. Not run: the run stopped first. "
    "Unclassified: its cases were not told apart as ordinary or edge.",
    "n/a": "Does not apply: the op has no call in this source framework, no case for this cell, "
    "or no data of the chosen dtype.",
    "other dtype": "The op was tested only on data of other dtypes. Open the cell to see them.",
    "n/m": "Cases passed, of cases run. The others failed or were unverified.",
    "unverified": "A case that ran and could not be judged. It is neither a pass nor a failure.",
    "finding": "One distinct way in which a route fails on an op.",
    "new": "A finding that is not among the known findings. ! marks one that fails the run.",
    "†": "The op fails on this route with the other kind of shapes, under a condition that does "
    "not name shapes. This cell's cases may only have missed that fault.",
    "known": "A finding that was recorded before this run, and does not fail it.",
    "documented": "The backend's own documentation states this behaviour.",
    "regression": "A case of this cell, of any kind, does worse than in the earlier report.",
    "in the baseline": "The report that this run is compared with had this failure too.",
    "fixed": "A finding of this cell, on a case of any kind, no longer fails.",
    "cause": "One bug in one component. It may explain many findings.",
    "real models": "Benchmark models of common architectures that call the op in a way that meets "
    "the cause's condition, with fixed sizes or a dynamic batch. "
    "A model is left out if its own nodes were run, and did not fail in that way. "
    "They were run only in float32.",
    "component": "The library that the fault is in. Undecided means that the experiments did not "
    "single one out.",
    "part": "An exporter writes the model out of its framework. A converter translates it. "
    "An optimiser rewrites its graph. A kernel computes an op. A binding passes arrays to and "
    "from Python.",
    "experiments": "Further runs that tell the components apart, such as the exported model on "
    "another runtime, or the runtime with its optimiser off.",
    "error size": "The largest finite error, over the largest magnitude in the right result. "
    "A wrong shape or dtype, and a NaN, have no size, and rank as wholly wrong.",
    "stage": "The step of the route at which it failed. The fault may be in an earlier one.",
    "condition": "What the failing cases have in common, in the names of the op's parameters. "
    "Fresh cases are drawn to fit it, as a check.",
    "minimal case": "The smallest failing case found. It was generated, written as an example, "
    "or replayed from an earlier finding. * marks a dynamic size.",
    "rewrite": "Another way to write the op, or to convert it. It was run on cases that fail.",
    "advice": "A workaround that was written down and not run. Check it on your own model.",
    "repro": "A script that shows the failure with the frameworks alone.",
    "MIL": "Core ML's intermediate language, which its converter emits.",
    "reference": "What computed the right result.",
    "bound": "The most that rounding can move an element of the result. More than that is wrong.",
    "coverage": "The pairs of parameter values that the cases cover, of those that are possible.",
    "profile": "The set of routes, and the number of cases, that the run used.",
    "seed": "The same seed draws the same cases.",
    "shard": "One part of a run that was split across machines.",
}
