"""Winograd's algorithm on CPUs: windows of each rank, and each way to transform the filter."""

import re

import numpy as np
import onnx
import pytest

from harness import Graph, assert_close, castnn, reference
from harness.builds import quick

TOLERANCE = 2e-4
# The input, the outputs and the window, and any attributes.
THREE_TAPS = {
    "line": ([2, 19, 45], [21, 3], {}),
    "pieces": ([1, 13, 70], [9, 11], {"dilations": [3]}),
    "column": ([1, 8, 17, 9], [8, 7, 1], {"strides": [1, 2]}),
    "phases": ([1, 9, 13, 20], [17, 3, 3], {"dilations": [4, 2]}),
    "dilation_past_the_input": ([1, 8, 5, 30], [8, 3, 3], {"dilations": [3, 7]}),
    "fewer_outputs": ([1, 3, 14, 15], [8, 3, 3], {}),
    "frames": ([1, 10, 3, 9, 7], [8, 1, 3, 3], {}),
    "time": ([1, 10, 9, 3, 4], [8, 3, 1, 1], {}),
    "volume": ([1, 5, 5, 7, 8], [11, 3, 3, 3], {"strides": [2, 1, 1]}),
}
FIVE_TAPS = {
    "line": ([1, 40, 41], [20, 5], {}),
    "pieces": ([1, 6, 9, 16], [8, 3, 7], {}),
    "square": ([1, 9, 11, 6], [8, 5, 5], {}),
}


def add_layer(g, name, image, weights, attributes):
    dilations = attributes.get("dilations", [1] * (len(image) - 2))
    pads = [taps // 2 * step for taps, step in zip(weights[1:], dilations, strict=True)]
    filters = g.normal(weights[0], image[1], *weights[1:], scale=0.1)
    x = g.input(g.normal(*image))
    g.output(g.Conv(x, filters, g.normal(weights[0]), pads=pads * 2, name=name, **attributes))


def check(bundle, g, tolerance=TOLERANCE):
    """Also with a NaN, and with a stretch of zeros, which must reach only their own outputs."""
    for threads, spoils in [(1, False), (3, True)]:
        for image in g.feed.values() if spoils else []:
            image[:, :, : image.shape[2] // 2] = 0
            image[(-1, -1, *[-2] * (image.ndim - 2))] = np.nan
        for got, want in zip(bundle.run(g.feed, threads=threads), reference(g), strict=True):
            np.testing.assert_array_equal(np.isnan(got), np.isnan(want))
            assert_close(np.nan_to_num(got), np.nan_to_num(want), tolerance)


@pytest.mark.parametrize(
    "variant",
    [
        "f6x3",
        "f4x5",
        *(pytest.param(name, marks=pytest.mark.full) for name in ("f2x3", "f4x3", "f2x5")),
    ],
)
def test_windows_of_any_rank_length_and_dilation(build, cpu_target, variant):
    g, layers = Graph(), THREE_TAPS if variant.endswith("3") else FIVE_TAPS
    for name, layer in layers.items():
        add_layer(g, name, *layer)
    add_layer(g, "strided", [1, 8, 40], [8, 5], {"strides": [2]})
    add_layer(g, "short", [1, 8, 9, 9], [8, 2, 2], {})
    bundle = build(g, quick(cpu_target), "--conv-algorithm", f"winograd-{variant}")
    taken = {name for name, used in bundle.algorithms.items() if used == f"winograd-{variant}"}
    assert taken == set(layers)
    check(bundle, g)


def filters_of(g, target, folder, *options):
    onnx.save(g.model(), model := folder / "model.onnx")
    ir = castnn("compile", model, "--target", target.name, "--emit-ir=selected", *options).stdout
    return re.findall(r"#cpu.winograd<filter = (\w+)", ir)


@pytest.mark.parametrize("precision", ["fp32", pytest.param("fp16", marks=pytest.mark.full)])
def test_filters_that_each_run_transforms(build, cpu_target, precision, tmp_path):
    g = Graph()
    add_layer(g, "small", [1, 9, 64, 64], [20, 3, 3], {})
    add_layer(g, "deep", [1, 150, 7, 7], [70, 3, 3], {})
    add_layer(g, "long", [1, 270, 18], [40, 7], {})
    add_layer(g, "large_map", [1, 40, 64, 64], [100, 3, 3], {})
    options = "--conv-algorithm=winograd-f4x3", f"--precision={precision}"
    *others, large_map = filters_of(g, cpu_target, tmp_path, *options)
    assert others == ["once_per_thread", "by_blocks", "by_blocks"]
    assert large_map == "once_per_run" or cpu_target.name != "x86-avx2"
    check(build(g, quick(cpu_target), *options), g, TOLERANCE if precision == "fp32" else 4e-3)


def test_filters_are_stored_where_the_library_has_room(build, cpu_target, tmp_path):
    g = Graph()
    add_layer(g, "square", [2, 70, 9, 14], [45, 3, 3], {})
    add_layer(g, "pieces", [1, 35, 90], [70, 7], {})
    option = "--conv-algorithm=winograd-f4x3"
    assert "stored" not in filters_of(g, cpu_target, tmp_path, option)
    g.output(g.MatMul(g.input([2, 2, 1024]), g.normal(1024, 1536, scale=0.03)))
    assert filters_of(g, cpu_target, tmp_path, option) == ["stored"] * 2
    assert "stored" not in filters_of(g, cpu_target, tmp_path, option, "--optimize=size")
    bundle = build(g, quick(cpu_target), option)
    # With few patches tasks share out the points, and the sums pass to a kernel of their own.
    assert any("winograd_output" in source.read_text() for source in bundle.folder.glob("*.cpp"))
    check(bundle, g)
