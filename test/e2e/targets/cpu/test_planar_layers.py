"""Convolutions and pools that work on planes (NCHW), and those that just do not."""

import re

import numpy as np
from onnx import TensorProto

from harness import NATIVE, Graph, assert_outputs_close, check_against_reference, reference
from harness.builds import quick


def planar_kernels(bundle):
    source = "".join(file.read_text() for file in bundle.folder.glob("*kernels*.cpp"))
    return len(set(re.findall(r"planar_(?:conv|pool)_\d+", source)))


def test_convolutions(build, cpu_target):
    g = Graph()
    layers = [
        ([1, 67, 37, 41], [1, 67, 1, 1], {}),
        ([2, 37, 29, 45], [3, 37, 2, 5], {"pads": [1, 2, 0, 1]}),
        ([1, 22, 61, 75], [2, 11, 2, 3], {"group": 2, "strides": [2, 3], "pads": [3, 0, 1, 4]}),
        ([1, 2, 70, 183], [2, 1, 3, 3], {"group": 2, "dilations": [40, 2], "pads": [40, 2] * 2}),
        ([1, 5, 20011], [2, 5, 3], {"dilations": [7001], "pads": [7001, 7001]}),
        ([1, 2, 150, 131], [19, 2, 1, 1], {}),
        ([1, 1, 300, 9], [1, 1, 7, 7], {"pads": [3] * 4}),
        ([1, 1, 7001], [1, 1, 131], {}),
        ([1, 13, 9, 40, 11], [2, 13, 2, 3, 1], {"pads": [1, 1, 0] * 2}),
    ]
    for x, filter, window in layers:
        g.output(g.Relu(g.Conv(g.input(x), g.normal(*filter), g.normal(filter[0]), **window)))
    bundle = build(g, quick(cpu_target))
    assert planar_kernels(bundle) == len(layers)
    assert_outputs_close(bundle.run(g.feed, threads=3), reference(g))


def test_pools(build, cpu_target):
    g = Graph(opset=19)
    layers = [
        ("MaxPool", [1, 1, 93, 131], [9, 7], {"pads": [4, 3] * 2}),
        ("MaxPool", [4, 1, 121, 138], [3, 3], {"strides": [2, 2], "ceil_mode": 1}),
        ("MaxPool", [1, 3, 9, 31, 47], [2, 3, 2], {"dilations": [2, 1, 3], "pads": [1] * 6}),
        ("AveragePool", [2, 1, 131, 257], [33, 5], {"strides": [3, 5], "pads": [9, 2, 16, 0]}),
        ("AveragePool", [6, 1, 9001], [5], {"strides": [2], "pads": [2, 2]}),
        ("MaxPool", [9, 1, 61, 9], [5, 7], {"strides": [2, 1], "pads": [2, 3] * 2}),
        ("LpPool", [1, 3, 90, 77], [2, 2], {}),
    ]
    for kind, x, taps, window in layers:
        g.output(g.node(kind, g.input(x), kernel_shape=taps, **window))
    codes = g.input(g.random.integers(0, 256, [1, 3, 83, 101], np.uint8))
    g.output(g.MaxPool(codes, kernel_shape=[3, 3], pads=[1] * 4))
    bundle = build(g, quick(cpu_target))
    assert planar_kernels(bundle) == len(layers) + 1
    check_against_reference(bundle, g)


def test_a_nan_reaches_just_the_windows_that_hold_it(build, cpu_target):
    """On planes, and in NHWC, where a pool with overlapping windows is separable too."""
    g = Graph()
    planes, interleaved = g.normal(1, 2, 90, 101), g.normal(1, 19, 13, 23)
    window = {"kernel_shape": [5, 5], "pads": [2] * 4}
    wanted = []
    for x, order in [(planes, [0, 1, 2, 3]), (interleaved, [0, 2, 3, 1])]:
        x.flat[::997] = np.nan
        x[0, 1, :4, :4] = -np.inf
        given = g.Transpose(g.input(x.transpose(order).copy()), perm=np.argsort(order).tolist())
        g.output(g.Transpose(g.MaxPool(given, **window), perm=order))
        padded = np.pad(x, [(0, 0), (0, 0), (2, 2), (2, 2)], constant_values=-np.inf)
        windows = np.lib.stride_tricks.sliding_window_view(padded, (5, 5), axis=(2, 3))
        wanted.append(windows.max(axis=(4, 5)).transpose(order))
    bundle = build(g, quick(cpu_target))
    assert planar_kernels(bundle) == 1
    assert_outputs_close(bundle.run(g.feed), wanted, tolerance=0)


def test_planes_among_other_layers(build):
    g = Graph()
    x = g.input([1, 3, 64, 75])
    # A chain of planar layers with a residual, whose middle is also read by an NHWC layer.
    middle = g.Conv(x, g.input([3, 3, 3, 3]), pads=[1] * 4)
    half = g.Cast(g.normal(3, 1, 5, 5).astype(np.float16), to=TensorProto.FLOAT)
    g.output(g.Add(g.Conv(middle, half, group=3, pads=[2] * 4), x))
    g.output(g.GlobalAveragePool(g.Conv(middle, g.normal(32, 3, 3, 3), strides=[4, 4])))
    # An NHWC image, a transposed convolution, and the places of maxima.
    image = g.Transpose(g.input([1, 120, 131, 2]), perm=[0, 3, 1, 2])
    g.output(g.Transpose(g.Conv(image, g.normal(2, 1, 7, 7), group=2), perm=[0, 2, 3, 1]))
    g.output(g.ConvTranspose(g.input([1, 32, 40, 47]), g.normal(32, 1, 4, 4), strides=[2, 2]))
    g.output(*g.MaxPool(g.input([1, 5, 90, 96]), kernel_shape=[2, 2], strides=[2, 2], outputs=2))
    bundle = build(g, quick(NATIVE))
    assert planar_kernels(bundle) == 5
    check_against_reference(bundle, g)


def test_layers_that_gain_by_fusion_do_not_take_planes(build):
    g = Graph()
    wide = g.Conv(g.input([1, 16, 96, 96]), g.normal(80, 16, 1, 1))
    g.output(g.Conv(g.MaxPool(wide, kernel_shape=[3, 3], pads=[1] * 4), g.normal(16, 80, 1, 1)))
    bundle = build(g, quick(NATIVE))
    algorithms = [kernel["algorithm"] for kernel in bundle.manifest["kernels"]]
    assert "pointwise+window+pointwise" in algorithms
    check_against_reference(bundle, g)


def test_transposed_convolutions_to_few_channels(build, target):
    """The last has too many outputs to be one GEMM and a sum of shifted planes."""
    g = Graph()
    for x, filter, window in [
        ([2, 19, 7, 13], [3, 3, 3], {"strides": [2, 2], "pads": [1] * 4, "output_padding": [1, 1]}),
        ([1, 30, 5, 11], [1, 9, 5], {"strides": [4, 3], "pads": [4, 0, 2, 3]}),
        ([1, 9, 21], [2, 5], {"strides": [6], "dilations": [4], "pads": [7, 0]}),
        ([1, 9, 21], [5, 3], {"strides": [2]}),
    ]:
        image = g.normal(*x)
        image.flat[image.size // 2] = np.nan
        weights, bias = g.normal(x[1], *filter), g.normal(filter[0])
        g.output(g.ConvTranspose(g.input(image), weights, bias, **window))
    bundle = build(g, quick(target))
    assert sum(kernel["name"].startswith("matmul") for kernel in bundle.manifest["kernels"]) == 3
    check_against_reference(bundle, g)


def test_dilated_convolutions_go_by_taps(build, cpu_target):
    g = Graph()
    layers = [
        ([1, 17, 19, 40], [75, 40, 3, 3], {"dilations": [12, 12], "pads": [12] * 4}),
        ([2, 21, 18, 48], [64, 24, 2, 3], {"dilations": [15, 11], "pads": [17, 11, 9, 13]}),
        ([1, 21, 25, 32], [32, 32, 3, 3], {"dilations": [14, 16], "pads": [14, 16] * 2}),
        ([1, 17, 19, 40], [32, 40, 3, 2], {"dilations": [2, 2], "pads": [1, 0] * 2}),
    ]
    for (x, filter, window), strides in zip(layers, [[1, 1], [1, 1], [2, 3], [1, 1]], strict=True):
        image = g.Transpose(g.input(x), perm=[0, 3, 1, 2])
        window |= {"strides": strides, "group": x[3] // filter[1]}
        y = g.Relu(g.Conv(image, g.normal(*filter), g.normal(filter[0]), **window))
        g.output(g.Transpose(y, perm=[0, 2, 3, 1]))
    bundle = build(g, quick(cpu_target), "--conv-algorithm", "direct")
    source = "".join(file.read_text() for file in bundle.folder.glob("*kernels*.cpp"))
    assert len(set(re.findall(r"_taps_\d+", source))) == len(layers) - 1
    assert_outputs_close(bundle.run(g.feed, threads=3), reference(g))
