"""Resampling, Einsum and Fourier transforms, in the forms that ONNX's own tests leave out."""

import itertools

import numpy as np
import pytest

from harness import NATIVE, Graph, RunError, assert_outputs_close, check_against_reference, refusal
from harness.builds import quick


def floats(*values):
    return np.array(values, np.float32)


def ints(*values):
    return np.array(values, np.int64)


def test_resize(build):
    g = Graph(opset=19)
    x = g.input([1, 2, 7, 10])
    rules = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
    for rule, mode in itertools.product(rules, ["nearest", "linear", "cubic"]):
        method = {"mode": mode, "coordinate_transformation_mode": rule}
        g.output(g.Resize(x, None, floats(1, 1, 2.5, 0.7), **method))
        g.output(g.Resize(x, None, None, ints(1, 2, 3, 30), nearest_mode="floor", **method))
    g.output(g.Resize(x, None, None, ints(2, 3), axes=[2, 3], mode="linear", antialias=1))
    g.output(g.Resize(g.input(np.arange(12, dtype=np.uint8).reshape(3, 4)), None, floats(2, 1.5)))
    check_against_reference(build(g), g)


def test_resize_before_opset_11(build):
    g = Graph(opset=10)
    x = g.input([1, 2, 6, 5])
    for mode, scale in itertools.product(["nearest", "linear"], [0.6, 1.7, 2]):
        g.output(g.Resize(x, floats(1, 1, scale, scale), mode=mode))
    check_against_reference(build(g), g)


def test_einsum(build):
    g = Graph()
    equations = {
        "bhqd,bhkd->bhqk": [(2, 3, 4, 5), (2, 3, 6, 5)],
        "ij,jk,kl": [(2, 3), (3, 4), (4, 5)],
        "...ij,...jk->...ki": [(2, 1, 3, 4), (5, 4, 2)],
        "iij,k->kj": [(3, 3, 2), (4,)],
        "bA, c": [(2, 3), (4,)],
        "ij,ij->": [(3, 4), (1, 4)],
        "ij,jk->ik": [(2, 0), (0, 3)],
    }
    expected = []
    for equation, shapes in equations.items():
        operands = [g.input(shape) for shape in shapes]
        g.output(g.Einsum(*operands, equation=equation))
        expected.append(np.einsum(equation, *(g.feed[name] for name in operands)))
    assert_outputs_close(build(g).run(g.feed), expected)


@pytest.mark.parametrize("equation", ["ij,jk", "ijk", "i.j", "ij->ii", "ij->k", "ii"])
def test_a_bad_equation_is_named(equation, tmp_path):
    g = Graph()
    g.output(g.Einsum(g.input([2, 3]), equation=equation))
    assert equation in refusal(g, tmp_path / "bundle")


def test_grid_sample_far_outside(build):
    g = Graph(opset=20)
    x, grid = g.input([2, 3, 4, 5]), g.input(g.normal(2, 6, 7, 2, scale=2))
    paddings = ["zeros", "border", "reflection"]
    for mode, padding, aligned in itertools.product(["linear", "nearest"], paddings, [0, 1]):
        g.output(g.GridSample(x, grid, mode=mode, padding_mode=padding, align_corners=aligned))
    g.output(g.GridSample(x, grid, mode="cubic", padding_mode="reflection"))
    bundle = build(g)
    check_against_reference(bundle, g, tolerance=1e-4)

    g.feed[grid][0, 0, :3] = floats(np.nan, np.inf, -1e30)[:, None]
    assert not bundle.run(g.feed)[0][0, :, 0, :3].any()


def test_roi_align_chooses_its_samples_and_checks_its_regions(build):
    g = Graph()
    regions = g.input(floats(0, 0, 30, 20, -9, 3, 8, 50, 5, 5, 5.5, 5.2).reshape(3, 4))
    x, images = g.input([2, 3, 12, 16]), g.input(ints(1, 0, 1))
    shape = {"output_height": 3, "output_width": 2, "spatial_scale": 0.5}
    for rule in ["half_pixel", "output_half_pixel"]:
        g.output(g.RoiAlign(x, regions, images, coordinate_transformation_mode=rule, **shape))
    bundle = build(g)
    check_against_reference(bundle, g)
    for wrong in [{images: ints(0, 2, 0)}, {regions: g.feed[regions] * 1e20}]:
        with pytest.raises(RunError):
            bundle.run(g.feed | wrong)


def test_unpooling_undoes_pooling_of_an_odd_size(build):
    g = Graph()
    x, window = g.input([2, 3, 5, 7]), {"kernel_shape": [2, 2], "strides": [2, 2]}
    values, places = g.MaxPool(x, outputs=2, **window)
    g.output(g.MaxUnpool(values, places, g.Shape(x), **window))
    g.output(g.LRN(x, size=3, alpha=0.5))
    check_against_reference(build(g), g)


def test_determinants_that_need_pivots(build):
    g = Graph()
    matrices = g.normal(4, 5, 5)
    matrices[0], matrices[1, :, 0] = np.eye(5)[[1, 2, 0, 4, 3]], 0
    g.output(g.Det(g.input(matrices)))
    assert_outputs_close(build(g).run(g.feed), [np.linalg.det(matrices)])


def test_long_fourier_transforms(build):
    """400 and 1,024 split in two, 514 leaves a long prime, and 263 is one."""
    g = Graph(opset=20)
    expected = []
    for length in [400, 1024, 514, 263]:
        signal = g.normal(2, 500, 1)
        spectrum = g.DFT(g.input(signal), np.int64(length), onesided=1)
        g.output(spectrum, g.DFT(spectrum, np.int64(length), onesided=1, inverse=1))
        exact = np.fft.rfft(signal[..., 0].astype(float), length)
        expected += [np.stack([exact.real, exact.imag], -1), np.fft.irfft(exact, length)[..., None]]
    assert_outputs_close(build(g).run(g.feed), [x.astype(np.float32) for x in expected])


def test_complex_fourier_transforms(build):
    """80 is the longest that is one matmul, 94 has no useful factor, and 8,192 splits twice."""
    g = Graph(opset=20)
    expected = []
    for length, inverse in [(80, 0), (94, 0), (90, 1), (8192, 0)]:
        signal = g.normal(3, length, 2)
        g.output(g.DFT(g.input(signal), inverse=inverse))
        exact = (np.fft.ifft if inverse else np.fft.fft)(signal.astype(float) @ [1, 1j])
        expected.append(np.float32(np.stack([exact.real, exact.imag], -1)))
    assert_outputs_close(build(g, quick(NATIVE)).run(g.feed), expected)


def test_mel_spectrogram(build):
    g = Graph()
    size, step = np.int64(512), np.int64(160)
    frames = g.STFT(g.input([1, 2000, 1]), step, g.HannWindow(size), size)
    bank = g.MelWeightMatrix(np.int64(40), size, np.int64(16000), np.float32(20), np.float32(7600))
    g.output(g.MatMul(g.ReduceSumSquare(frames, axes=[-1], keepdims=0), bank))
    check_against_reference(build(g), g, tolerance=1e-4)
