"""For `oracle check --setup`: make the real runtime's third convolution three quanta too high."""

import tempfile

import numpy as np

PLACE, QUANTA = 2, 3


def in_onnxruntime():
    import onnx
    import onnxruntime
    from onnx import numpy_helper

    start, scratch = onnxruntime.InferenceSession, f"{tempfile.mkdtemp()}/optimised.onnx"

    def session(model, options, *others, **more):
        if isinstance(model, str):
            # The fault is in the graph that the optimiser has made of the file.
            options.optimized_model_filepath = options.optimized_model_filepath or scratch
            start(model, options, *others, **more)
        saved = options.optimized_model_filepath
        graph = onnx.load(saved) if saved else onnx.load_from_string(model)
        constants = {each.name: each for each in graph.graph.initializer}
        node = [each for each in graph.graph.node if each.op_type == "QLinearConv"][PLACE]
        zero = numpy_helper.to_array(constants[node.input[7]])
        node.input[7] = "planted"
        graph.graph.initializer.append(numpy_helper.from_array(np.array(zero + QUANTA), "planted"))
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        return start(graph.SerializeToString(), options, *others)

    onnxruntime.InferenceSession = session


def in_litert():
    import flatbuffers
    from ai_edge_litert import interpreter
    from ai_edge_litert import schema_py_generated as schema

    start = interpreter.Interpreter

    def faulty(model_content=None, **more):
        if model_content is None:
            return start(**more)
        model, builder = schema.ModelT.InitFromPackedBuf(model_content), flatbuffers.Builder()
        graph = model.subgraphs[0]
        node = [x for x in graph.operators if isinstance(x.builtinOptions, schema.Conv2DOptionsT)][
            PLACE
        ]
        bias, output = graph.tensors[node.inputs[2]], graph.tensors[node.outputs[0]]
        added = np.rint(QUANTA * output.quantization.scale / bias.quantization.scale)
        buffer = schema.BufferT()
        buffer.data = (model.buffers[bias.buffer].data.view("int32") + added.astype("int32")).view(
            "uint8"
        )
        bias.buffer = len(model.buffers)
        model.buffers.append(buffer)
        builder.Finish(model.Pack(builder), b"TFL3")
        return start(model_content=bytes(builder.Output()), **more)

    interpreter.Interpreter = faulty
