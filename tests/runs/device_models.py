"""Small models for the routes to a GPU and to LiteRT."""

import numpy as np
import torch
from torch import nn


class LeavesTheGpu(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Linear(8, 8), nn.Linear(8, 4)
        self.activation = nn.SELU()

    def forward(self, x):
        return self.last(self.activation(self.first(x)))


def leaves_the_gpu():
    return LeavesTheGpu().eval(), torch.randn(3, 8)


class Rotates(nn.Module):
    def forward(self, x):
        angle = x.atan()
        return angle.sin() + angle.cos()


def rotates():
    return Rotates().eval(), torch.randn(3, 8)


def embeds():
    return nn.Sequential(nn.Embedding(20, 8), nn.Linear(8, 4)).eval(), torch.randint(20, (2, 5))


def gathers():
    import tensorflow as tf

    @tf.function(input_signature=[tf.TensorSpec((2, 3), name="x")])
    def model(x):
        return tf.nn.relu(tf.gather_nd(x, [[1], [0]]) + 1)

    return model, np.random.default_rng(0).standard_normal((2, 3), "float32")


def break_the_simplifier():
    import onnx
    import onnxslim

    def slim(source, target):
        model = onnx.load(source)
        for node in model.graph.node:
            node.op_type = node.op_type.replace("Sin", "Cos")
        onnx.save(model, target)

    onnxslim.slim = slim


def softmax():
    return nn.Softmax(1), torch.randn(3, 8)
