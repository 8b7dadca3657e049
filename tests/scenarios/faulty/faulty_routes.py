"""Real frameworks, each behind one mistake that converters make."""

from oracle.backends.onnxruntime import LOAD
from oracle.cases.windows import same_padding
from oracle.core.tree import leaves
from oracle.route import Backend, Route, Stage
from oracle.stages import tf_model, to_onnx, torch_model


def confuse_layouts(model, job):
    """Store each image as NCHW, and read it back as NHWC."""
    run = tf_model.runner(model)
    return lambda arrays: run(
        [a.transpose(0, 3, 1, 2).reshape(a.shape) if a.ndim == 4 else a for a in arrays]
    )


def freeze_padding(serialised, job):
    """Resolve SAME once, for the size that was traced."""
    import onnx

    model = onnx.load_from_string(serialised)
    for node in model.graph.node:
        found = {each.name: each for each in node.attribute}
        if node.op_type == "Conv" and "auto_pad" in found:
            sizes = job.feeds[0].example.shape[1:3]
            pads = map(same_padding, sizes, found["kernel_shape"].ints, found["strides"].ints)
            before, after = zip(*pads, strict=True)
            node.attribute.remove(found["auto_pad"])
            node.attribute.append(onnx.helper.make_attribute("pads", [*before, *after]))
    return model.SerializeToString()


def sort_outputs(model, job):
    """Flatten a torch model's dicts in TensorFlow's order."""
    return lambda arrays: [y.numpy() for _, y in leaves(model(*torch_model.tensors(arrays)), "tf")]


TO_ONNX = (tf_model.FUNCTION, tf_model.TRACE, to_onnx.FROM_TF)
BACKEND = Backend(
    "faulty",
    (
        Route("faulty.layout", "tf", (tf_model.FUNCTION, Stage("load", confuse_layouts, ""))),
        Route("faulty.padding", "tf", (*TO_ONNX, Stage("freeze", freeze_padding, ""), LOAD)),
        Route("faulty.order", "torch", (torch_model.MODULE, Stage("load", sort_outputs, ""))),
    ),
    module="numpy",
    requirement="faulty-routes",
    label=lambda: "Faulty",
)
