"""Norms whose rows run across the stored order, as a GroupNorm's do in NHWC, against float64."""

import numpy as np

from harness import NATIVE, Graph, assert_close
from harness.builds import quick


def normalized(x, groups):
    rows = x.astype(np.float64).reshape(len(x), groups, -1)
    centred = rows - rows.mean(2, keepdims=True)
    return (centred / np.sqrt(rows.var(2, keepdims=True) + 1e-5)).reshape(x.shape)


def stored_as_nhwc(g, x):
    return g.Transpose(g.input(np.moveaxis(x, 1, -1).copy()), perm=[0, 3, 1, 2])


def exported_group_norm(g, x, shape, groups, scale, bias):
    """With a SiLU after it, as PyTorch writes them."""
    rows = g.Reshape(x, np.int64([0, groups, -1]))
    rows = g.InstanceNormalization(rows, np.ones(groups, "f4"), np.zeros(groups, "f4"))
    y = g.Add(g.Mul(g.Reshape(rows, np.int64(shape)), scale), bias)
    return g.Mul(y, g.Sigmoid(y))


def test_group_norms_in_either_layout(build):
    g, wanted = Graph(opset=21), []
    for shape, groups in [((2, 12, 37, 31), 4), ((1, 19, 3, 2), 1), ((1, 34, 5, 7), 17)]:
        x = g.normal(*shape) + g.normal(shape[1], 1, 1)
        scale, bias = g.normal(shape[1], 1, 1), g.normal(shape[1], 1, 1)
        affine = normalized(x, groups) * scale + bias
        for image in (g.input(x), stored_as_nhwc(g, x)):
            g.output(exported_group_norm(g, image, shape, groups, scale, bias))
            g.output(g.GroupNormalization(image, scale.ravel(), bias.ravel(), num_groups=groups))
            wanted += [affine / (1 + np.exp(-affine)), affine]
    outputs = build(g, quick(NATIVE)).run(g.feed)
    for number, (got, want) in enumerate(zip(outputs, wanted, strict=True)):
        assert_close(got, want, 3e-6, f"output {number}")


def test_awkward_rows(build, target):
    g = Graph(opset=21)
    x = g.normal(7, 6, 33, 29)
    x[0] += 1000
    x[1] = 1234.567
    x[2, :, 0, 0] = 1e4
    x[3, 0, 5, 5], x[4, 5, 0, 0] = np.nan, np.inf
    x[5] *= 1e30
    image, ones, zeros = stored_as_nhwc(g, x), np.ones(6, "f4"), np.zeros(6, "f4")
    g.output(g.GroupNormalization(image, ones, zeros, num_groups=2))
    g.output(g.InstanceNormalization(image, ones, zeros))
    for got, groups in zip(build(g, quick(target)).run(g.feed), (2, 6), strict=True):
        with np.errstate(invalid="ignore"):
            want = normalized(x, groups)
        assert_close(got[0], want[0], 1e-4)  # the mean's last bit is 6e-5
        np.testing.assert_array_equal(got[[1, 5]], 0)
        assert_close(got[[2, 3, 4, 6]], want[[2, 3, 4, 6]])


def test_norms_over_the_channels_of_nchw(build):
    g = Graph(opset=23)
    x, scale = g.normal(2, 21, 5, 9) + 3, g.normal(21)
    pixels = g.Transpose(g.input(x), perm=[0, 2, 3, 1])
    g.output(g.LayerNormalization(pixels, scale), g.RMSNormalization(pixels, scale))
    layer, rms = build(g, quick(NATIVE)).run(g.feed)
    exact = np.moveaxis(x, 1, -1).astype(np.float64)
    assert_close(layer, normalized(exact, 45) * scale, 3e-6)
    assert_close(rms, exact / np.sqrt((exact**2).mean(-1, keepdims=True) + 1e-5) * scale, 3e-6)
