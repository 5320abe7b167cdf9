"""The C API of a bundle whose inputs have ranges of sizes."""

import numpy as np
import pytest

from cases.bundles import PROGRAMS, STRICT, uses_threads
from harness import TARGETS, Graph, RangedGraph, RunError, Target, assert_close, call, check_ranges
from harness.builds import quick

SHAPE_MISMATCH = 5


def network():
    g = RangedGraph(batch=range(1, 4), height=range(1, 41), width=range(4, 49, 4))
    y = g.Conv(g.input(["batch", 16, "height", "width"], "x"), g.normal(32, 16, 3, 3), name="conv")
    g.output(*g.Mul(y, g.input(["batch", 1, 1, 1], "gain"), outputs=["y"]))
    return g


@pytest.mark.not_on("wasm")  # It has no threads and no mmap.
def test_sizes_buffers_threads_and_refusals(build, cpu_target, tmp_path):
    sizes = [{"batch": 2, "height": 19, "width": 20}]
    bundle = check_ranges(build, network(), quick(cpu_target), sizes=sizes, tolerance=1e-4)
    assert uses_threads(bundle)
    wraps = ["-Wl,--wrap=malloc", "-Wl,--wrap=mmap"]
    program = bundle.link(PROGRAMS / "ranges.c", tmp_path / "ranges", *STRICT.split(), *wraps)
    *mismatches, invalid = call(*cpu_target.emulator, program).stdout.splitlines()
    assert mismatches[0].startswith(
        "input 'x' has shape [1, 16, 41, 8], and was compiled for [1..3, 16, 1..40, 4..48/4]: "
    )
    assert [message.partition(": ")[2] for message in mismatches] == [
        "axis 2 of input 'x' must be in 1..40",
        "axis 2 of input 'x' must be in 1..40",
        "axis 3 of input 'x' must be in 4..48/4",
        "axis 1 of input 'x' must be 16",
        "input 'x' must have rank 4",
        "axis 0 of input 'gain' must be 2, as axis 0 of input 'x' is",
    ]
    assert invalid.startswith("the model is not valid for x=[1, 16, 1, 8] gain=[1, 1, 1, 1]")
    assert "'conv'" in invalid


def test_each_variant_says_why_it_does_not_suit(build):
    g = Graph()
    g.output(g.Neg(g.input([2, 3], "x", declared=["rows", "columns"])))
    bundle = build(g, quick(TARGETS["generic"]), "--shape=x=1..4x3", "--shape=x=9x2..6/2")
    for shape in [(4, 3), (9, 4)]:
        x = g.normal(*shape)
        assert_close(bundle.run({"x": x})[0], -x)
    with pytest.raises(RunError) as refused:
        bundle.run({"x": np.zeros((9, 3), np.float32)})
    assert refused.value.status == SHAPE_MISMATCH
    assert str(refused.value).splitlines()[1:] == [
        "  x=[1..4, 3]: axis 0 of input 'x' must be in 1..4",
        "  x=[9, 2..6/2]: axis 1 of input 'x' must be in 2..6/2",
    ]


def test_sources_are_clean_under_gcc_and_clang(build, cpu_target, full):
    """Only --full optimises them, which GCC needs for a few of its warnings."""
    g = network()
    pooled = g.MaxPool("y", kernel_shape=[2, 2], strides=[2, 2])
    rows = g.Reshape(g.Transpose(pooled, perm=[0, 2, 3, 1]), np.array([0, -1, 32]))
    scores = g.Softmax(g.MatMul(rows, g.Transpose(rows, perm=[0, 2, 1])))
    g.output(g.ReduceMean(g.MatMul(scores, rows), axes=[1]))
    for compiler in cpu_target.compilers:
        options = ["--cxx", compiler, "--cxxflags", STRICT if full else f"{STRICT} -O0"]
        build(g, Target(cpu_target.name), *g.options, *options)
