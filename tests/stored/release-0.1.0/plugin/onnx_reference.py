# onnx_reference.py
from oracle.route import Backend, Route, Stage
from oracle.stages import to_onnx, torch_model


def load(serialised, job):
    # Import the framework inside a stage: pytest imports this module too.
    import onnx
    from onnx.reference import ReferenceEvaluator

    evaluator = ReferenceEvaluator(onnx.load_from_string(serialised))
    return lambda arrays: evaluator.run(None, dict(zip(to_onnx.names(job), arrays)))


SCRIPT = """from onnx import load_from_string, reference
evaluator = reference.ReferenceEvaluator(load_from_string(serialised))
outputs = evaluator.run(None, dict(zip(evaluator.input_names, feeds)))"""
LOAD = Stage("load", load, SCRIPT, needs=("onnx.reference",))
STAGES = (torch_model.MODULE, torch_model.EXPORT, to_onnx.FROM_PROGRAM, LOAD)

BACKEND = Backend(
    "evaluator",
    (Route("torch.onnx.evaluator", "torch", STAGES, tier="quick"),),
    module="onnx",
    requirement="onnx-reference",
    label=lambda: "ONNX's evaluator",
)
