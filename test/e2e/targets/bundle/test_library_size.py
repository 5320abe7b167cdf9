"""A library is within 1.25 times its ONNX file, though Winograd's filters are far larger."""

import onnx
import pytest

from harness import NATIVE, Graph, Target, compile_model

MOST_GROWTH = 1.25


def stack(window, channels, layers, shape=(1, 28, 28)):
    """Nothing but convolutions that Winograd's algorithm speeds up."""
    g = Graph()
    x = g.input(g.normal(1, channels, 28, 28), "x", [shape[0], channels, *shape[1:]])
    for _ in range(layers):
        weights = g.normal(channels, channels, window, window, scale=0.03)
        x = g.Relu(g.Conv(x, weights, pads=[window // 2] * 4))
    g.output(x)
    return g


def check_weights(g, folder, target, *options):
    manifest = compile_model(g, folder, target, "--emit=source", *options).manifest
    for plan in manifest.get("variants", [manifest]):
        assert any(kernel["algorithm"].startswith("winograd") for kernel in plan["kernels"])
    assert manifest["weight_bytes"] <= MOST_GROWTH * g.model().ByteSize()


def test_the_library_with_its_code(tmp_path):
    g = stack(3, 64, 8)
    bundle = compile_model(g, tmp_path / "net", NATIVE)
    assert sum(k["algorithm"].startswith("winograd") for k in bundle.manifest["kernels"]) == 8
    onnx.save(g.model(), model := tmp_path / "model.onnx")
    assert (bundle.folder / "libnet.so").stat().st_size <= MOST_GROWTH * model.stat().st_size


@pytest.mark.parametrize(("window", "channels"), [(3, 192), (5, 64)])
def test_the_weights_on_each_target(target, window, channels, tmp_path):
    if target.name == "opencl":  # It has no F(m, 5), and a small layer would be direct.
        check_weights(stack(3, channels, 5), tmp_path / "net", target, "--conv-algorithm=winograd")
    else:
        check_weights(stack(window, channels, 5), tmp_path / "net", target)


@pytest.mark.parametrize(
    "shapes",
    [["1x96x8x8", "1x96x14x14", "2x96x48x48"], ["1..4x96x8..64x8..64"]],
    ids=["list", "range"],
)
def test_the_weights_of_many_shapes(shapes, tmp_path):
    g = stack(3, 96, 6, ("n", "h", "w"))
    check_weights(g, tmp_path / "net", NATIVE, *(f"--shape=x={shape}" for shape in shapes))


def test_cpu_targets_share_the_taps(tmp_path):
    check_weights(stack(3, 96, 6), tmp_path / "net", Target("x86-avx512,x86-avx2,generic"))
