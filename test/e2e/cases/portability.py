"""A model for other compilers and systems, with the kernels that most depend on the compiler."""

import numpy as np
from onnx import TensorProto

from harness import Graph


def varied_network():
    """From `x` to `y`: shuffles, int8, 4-bit codes, fp16, float64 and the C library's maths."""
    g = Graph(opset=21)
    x = g.Relu(g.Conv(g.input([1, 16, 40, 40], "x"), g.normal(64, 16, 3, 3, scale=0.1)))
    x = g.Reshape(g.MaxPool(x, kernel_shape=[6, 6], strides=[6, 6]), np.array([64, 36]))
    x = g.Transpose(x)

    # Its few levels leave no rounding to disagree on.
    codes = g.Cast(g.Greater(x, np.float32(2.5)), to=TensorProto.UINT8)
    sums = g.MatMulInteger(codes, g.random.integers(-127, 128, [64, 64], np.int8))
    whole = g.Mul(g.Cast(codes, to=TensorProto.FLOAT), np.float32(127))
    packed, scales = g.random.integers(0, 256, [64, 2, 16], np.uint8), g.normal(64, 2, scale=1e-3)
    sizes = {"K": 64, "N": 64, "bits": 4, "block_size": 32, "accuracy_level": 4}
    parts = [
        g.Mul(g.Cast(sums, to=TensorProto.FLOAT), np.float32(1e-3)),
        g.MatMulNBits(whole, packed, scales, domain="com.microsoft", **sizes),
        g.MatMul(x, g.Cast(g.normal(64, 64, scale=0.1).astype(np.float16), to=TensorProto.FLOAT)),
        g.Cast(g.Sin(g.Cast(x, to=TensorProto.DOUBLE)), to=TensorProto.FLOAT),
    ]
    g.output(*g.Softmax(g.Sum(*parts), outputs=["y"]))
    return g
