"""ONNX Runtime's fused, quantised and NHWC layers, in forms that its tools seldom write."""

from functools import partial

import numpy as np
import pytest

from harness import (
    NATIVE,
    Graph,
    RangedGraph,
    assert_outputs_close,
    check_against_reference,
    check_ranges,
    reference,
    refusal,
)
from harness.builds import quick

CONV_ACTIVATIONS = {
    "Relu": None,
    "Tanh": None,
    "Sigmoid": None,
    "LeakyRelu": [0.2],
    "Clip": [-0.5, 2.0],
    "HardSigmoid": [0.3, 0.4],
}
GEMM_ACTIVATIONS = {
    "Softplus": {},
    "Softsign": {},
    "Elu": {"alpha": 0.7},
    "ThresholdedRelu": {"alpha": 0.3},
    "HardSigmoid": {"alpha": 0.3, "beta": 0.4},
    "Selu": {"alpha": 1.2, "gamma": 0.8},
    "ScaledTanh": {"alpha": 1.5, "beta": 0.6},
    "ParametricSoftplus": {"alpha": 1.5, "beta": 0.6},
}


def contrib(g):
    return partial(g.node, domain="com.microsoft")


def codes(g, *shape, dtype=np.int8):
    """Of seven bits, so that no kernel of ONNX Runtime saturates."""
    return (g.random.integers(0, 128, shape) - (64 if dtype == np.int8 else 0)).astype(dtype)


def scales(g, *shape):
    return np.asarray(g.random.uniform(0.002, 0.006, shape), np.float32)


def test_fused_activations_and_transposes(build):
    g = Graph()
    op, image, matrix = contrib(g), g.input([2, 4, 5, 6]), g.input([5, 3])
    conv = partial(op, "FusedConv", image, g.normal(4, 2, 3, 3), group=2, pads=[1] * 4)
    for name, parameters in CONV_ACTIVATIONS.items():
        g.output(conv(g.normal(4), activation=name, activation_params=parameters))
    g.output(conv(None, image), conv(g.normal(4), image, activation="Relu"))
    gemm = partial(op, "FusedGemm", matrix, g.normal(5, 7), g.normal(7), transA=1, alpha=0.5)
    for name, parameters in GEMM_ACTIVATIONS.items():
        g.output(gemm(activation=name, **{f"activation_{k}": v for k, v in parameters.items()}))

    matmul, other = partial(op, "FusedMatMul"), g.input([5, 2, 4, 6])
    g.output(matmul(image, image, transA=1, alpha=0.25), matmul(g.input([3]), matrix, transB=1))
    g.output(matmul(other, other, transBatchA=1, transBatchB=1, transB=1))
    g.output(matmul(other, image, transBatchA=1, transA=1))
    g.output(op("TransposeMatMul", matrix, matrix, transB=1))
    check_against_reference(build(g, quick(NATIVE)), g)


def test_quantized_layers(build):
    g = Graph()
    op, zero = contrib(g), np.uint8(60)
    x, past = g.input(codes(g, 2, 5, 12, dtype=np.uint8)), g.input([2, 2, 3, 4, 4])
    attention = partial(op, "QAttention", x, codes(g, 12, 36), g.normal(36), np.float32(0.05))
    g.output(attention(scales(g), g.input(np.array([3, 5], np.int32)), zero, num_heads=3))
    by_column = partial(attention, scales(g, 36), None, zero, codes(g, 36), num_heads=3)
    g.output(*by_column(past, unidirectional=1, outputs=2))

    ids, mask = (g.input(g.random.integers(0, n, (2, 5), np.int32)) for n in (9, 2))
    shapes = [9, 12], [8, 12], [2, 12], [12], [12]
    tables = [codes(g, *shape, dtype=np.uint8) for shape in shapes]
    numbers = [*(scales(g) for _ in tables), *(codes(g, dtype=np.uint8) for _ in tables)]
    g.output(*op("QEmbedLayerNormalization", ids, mask, *tables, mask, *numbers, outputs=2))

    # The blocks run across rows, and the last byte is half used.
    packed, largest = g.random.integers(0, 256, 53, np.uint8), scales(g, 7)
    bnb4 = partial(op, "MatMulBnb4", K=15, N=7, block_size=16)
    g.output(bnb4(g.input([2, 3, 15]), packed, largest, quant_type=0))
    g.output(bnb4(g.input([15]), packed, largest, quant_type=1))

    image = g.input(codes(g, 2, 5, 6, 4, dtype=np.uint8))
    g.output(op("NhwcMaxPool", image, kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1))
    exact = np.float32(2**-5)
    operands = image, exact, zero, codes(g, 6, 4, 3, 3), exact, np.int8(0), np.float32(1), zero
    g.output(op("QLinearConv", *operands, channels_last=1, pads=[1, 0, 1, 0]))
    check_against_reference(build(g, quick(NATIVE)), g)


@pytest.mark.parametrize(("dtype", "columns"), [(np.int8, [32]), (np.uint8, [])])
def test_quantized_lstm(build, dtype, columns):
    g = Graph()
    weights = [codes(g, 2, depth, 32, dtype=dtype) for depth in (6, 8)]
    zeros = np.full([2, *columns], 0 if dtype == np.int8 else 60, dtype)
    numbers = scales(g, 2, *columns), zeros, scales(g, 2, *columns), zeros
    options = {"hidden_size": 8, "direction": "bidirectional", "outputs": 3}
    lstm = partial(contrib(g), "DynamicQuantizeLSTM", **options)
    x, bias, peepholes = g.input([5, 3, 6]), g.normal(2, 64), g.normal(2, 24)
    states = g.input([2, 3, 8]), g.input([2, 3, 8])
    g.output(*lstm(x, *weights, bias, None, *states, peepholes, *numbers))
    g.output(*lstm(x, *weights, *[None] * 5, *numbers))
    check_against_reference(build(g, quick(NATIVE)), g, tolerance=1e-4)


INTERNAL = [
    ("Conv", [(6, 4, 3, 3), (6,)], {"strides": [2, 1]}),
    ("ConvTranspose", [(4, 3, 2, 2)], {"strides": [2, 2]}),
    ("AveragePool", [], {"kernel_shape": [2, 3]}),
    ("MaxPool", [], {"kernel_shape": [3, 2]}),
    ("GlobalAveragePool", [], {}),
    ("GlobalMaxPool", [], {}),
    ("BatchNormalization", [(4,)] * 4, {}),
    ("InstanceNormalization", [(4,)] * 2, {}),
    ("LRN", [], {"size": 3, "alpha": 0.5}),
    ("DepthToSpace", [], {"blocksize": 2, "mode": "CRD"}),
    ("SpaceToDepth", [], {"blocksize": 2}),
    ("GridSample", [(2, 3, 3, 2)], {}),
]


def test_layers_that_only_other_providers_run(build):
    """Each gives what standard operators give in the other graph."""
    g, plain = Graph(), Graph()
    op, internal = contrib(g), partial(g.node, domain="com.ms.internal.nhwc")
    nhwc = g.input([2, 6, 8, 4], "x")
    x = plain.Transpose(plain.input(g.feed[nhwc], "x"), perm=[0, 3, 1, 2])

    def same(ours, theirs):
        g.output(ours)
        plain.output(plain.Transpose(theirs, perm=[0, 2, 3, 1]))

    for name, shapes, attributes in INTERNAL:
        operands = [np.abs(g.normal(*shape)) for shape in shapes]
        ours = internal(name, nhwc, *operands, **attributes)
        same(ours, plain.node(name, x, *operands, **attributes))
    factors = np.array([1, 2, 1.5, 1], np.float32)
    same(internal("Resize", nhwc, None, factors), plain.Resize(x, None, factors[[0, 3, 1, 2]]))
    weights, bias = g.normal(4, 4, 3, 3), g.normal(4)
    conv = plain.Conv(x, weights, bias, pads=[1] * 4)
    fused = {"pads": [1] * 4, "activation": "Relu"}
    same(internal("Conv", nhwc, weights, bias, **fused), plain.Relu(conv))
    same(op("NhwcFusedConv", nhwc, weights, bias, nhwc, **fused), plain.Relu(plain.Add(conv, x)))

    def group_norm(image):
        ones = np.ones(2, np.float32)
        normal = plain.InstanceNormalization(plain.Reshape(image, np.array([2, 2, -1])), ones, ones)
        normal = plain.Reshape(plain.Sub(normal, np.float32(1)), plain.Shape(image))
        return plain.Add(plain.Mul(normal, gamma[:, None, None]), bias[:, None, None])

    gamma, skip, norm = g.normal(4), g.normal(2, 4), {"groups": 2, "activation": 0}
    total = plain.Add(x, (skip + bias)[..., None, None])
    for shape in [(2, 4), (2, 1, 1, 4)]:
        y, s = op("SkipGroupNorm", nhwc, gamma, bias, skip.reshape(shape), bias, outputs=2, **norm)
        same(y, group_norm(total))
        same(s, total)
    first = op(
        "GroupNorm", g.Transpose(nhwc, perm=[0, 3, 1, 2]), gamma, bias, channels_last=0, **norm
    )
    same(g.Transpose(first, perm=[0, 2, 3, 1]), group_norm(x))
    g.output(op("GemmFastGelu", nhwc, weights[..., 0, 0], bias))
    plain.output(contrib(plain)("FastGelu", plain.MatMul("x", weights[..., 0, 0]), bias))
    packed, sizes = (
        (np.arange(16, dtype=np.uint8) * 13, gamma[:2]),
        {"K": 8, "N": 4, "block_size": 16},
    )
    g.output(op("MatMulBnb4", nhwc, *packed, transB=0, quant_type=1, **sizes))
    matrix = contrib(plain)(
        "MatMulBnb4", np.eye(8, dtype=np.float32), *packed, quant_type=1, **sizes
    )
    plain.output(plain.MatMul("x", plain.Transpose(matrix)))

    model = g.model()
    next(o for o in model.opset_import if o.domain == "com.ms.internal.nhwc").version = 17
    assert_outputs_close(build(model, quick(NATIVE)).run(g.feed), reference(plain))


def test_forerunners_of_standard_operators(build):
    g = RangedGraph(n=range(3, 7))
    op, x, image = contrib(g), g.input(["n", 5]), g.input([1, 2, "n", 4])
    for metric in ("sqeuclidean", "euclidean"):
        g.output(op("CDist", x, g.normal(9, 5), metric=metric))
    g.output(op("ExpandDims", x, np.int32(-1)), op("Trilu", x, np.int64(1), upper=0))
    g.output(op("GatherND", x, np.array([[2, 1], [0, 4]], np.int32)))
    g.output(op("GridSample", image, g.normal(1, 2, 3, 2), mode="bicubic"))
    g.output(op("Pad", x, np.array([[1, 0, 0, 2]]), np.array([3], np.float32)))
    g.output(op("Range", np.int32(2), np.int32(7)), op("MemcpyToHost", x, domain=""))
    g.output(op("UnfoldTensor", image, dim=2, size=3, step=2), op("UnfoldTensor", x, size=2))
    g.output(
        op(
            "MatMulInteger16",
            g.Cast(g.Mul(x, np.float32(900)), to=5),
            codes(g, 5, 3).astype(np.int16),
        )
    )
    signal, taps = g.input([2, 3, "n"]), g.normal(3, 1, 4)
    g.output(
        *op(
            "CausalConvWithState",
            signal,
            taps,
            None,
            g.input([2, 3, 3]),
            activation="silu",
            ndim=1,
            outputs=2,
        )
    )
    query, key, value, decay, beta = (g.input([1, "n", width]) for width in (8, 4, 6, 2, 2))
    gates = g.Neg(g.Abs(decay)), g.Sigmoid(beta)
    heads = {"q_num_heads": 4, "kv_num_heads": 2, "outputs": 2}
    g.output(*op("LinearAttention", query, key, value, g.input([1, 2, 2, 3]), *gates, **heads))

    def needs_pivots(shape):
        return g.normal(*shape, scale=0.1) + np.eye(6, dtype=np.float32)[[1, 2, 0, 3, 4, 5]]

    g.output(op("Inverse", g.input([2, "n", "n"], values=needs_pivots)))
    check_ranges(build, g, quick(NATIVE))


@pytest.mark.parametrize(
    ("name", "shapes", "attributes", "cause"),
    [
        ("FusedConv", [[1, 2, 3], [2, 2, 1]], {"activation": "Wave"}, "no activation 'Wave'"),
        ("FusedConv", [[1, 2, 3], [2, 2, 1]], {"activation": "Clip"}, "too few numbers for Clip"),
        ("FusedConv", [[1, 2, 3], [2, 2, 1], [2], [1, 2, 4]], {}, "the residual"),
        ("NhwcFusedConv", [[], [2, 2, 1]], {}, "rank 3 or more"),
        ("FusedMatMul", [[2, 2], [2, 2]], {"transBatchA": 1}, "rank 3 or more"),
        ("GroupNorm", [[1, 2, 2, 6], [6], [6]], {"groups": 4}, "do not make 4 groups"),
        ("SkipGroupNorm", [[1, 2, 2, 6], [6], [6], [6]], {"groups": 2}, "the skip"),
        ("BiasSplitGelu", [[1, 2, 5], [5]], {}, "fixed and even"),
        ("CausalConvWithState", [[1, 2, 3], [2, 1, 2]], {"dilation": 2}, "'dilation'"),
        ("CDist", [[2, 3], [2, 3]], {"metric": "cosine"}, "'metric'"),
        ("UnfoldTensor", [[2, 3]], {"size": 4}, "does not fit"),
    ],
)
def test_faults_are_named(tmp_path, name, shapes, attributes, cause):
    g = Graph()
    g.output(contrib(g)(name, *map(g.input, shapes), **attributes))
    assert cause in refusal(g, tmp_path / "net")
