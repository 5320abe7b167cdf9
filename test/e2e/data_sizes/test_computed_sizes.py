"""Operands that come from the data and decide a size."""

import numpy as np
import pytest

from harness import NATIVE, check_against_reference
from harness.data_sizes import check_runs, feed_for, normal, text_model
from harness.shapes import data_dependent_outputs, ints


def test_ranges(build, target):
    model = text_model("""(int64 a, int64 b, int64 step, float x, float y, float stride)
        => (int64[] up, int64[] down, int64[] any, float[] real) {
        up = Range(a, b, two)  down = Range(b, a, minus)  any = Range(a, b, step)
        real = Range(x, y, stride) }""")
    rows = [(0, 5, 1, 0, 2, 0.5), (-3, 4, 3, 1, -2, -0.75), (7, 2, -2, 3, 1, 1), (2, 2, 5, 0, 0, 1)]
    rows += [(0, 5, 0, 0, 1, 1), (0, 5, 1, 0, 1, 0)]
    names = ["a", "b", "step", "x", "y", "stride"]
    check_runs(build, model, target, [dict(zip(names, x, strict=True)) for x in rows], "--bound=16")


def test_shapes_from_the_data(build, target):
    model = text_model("""(int64[2] shape, float[1, 3] x, int64 depth, int64[3] labels)
        => (float[] filled, float[] tiled, float[] spread, float[] hot, float[] window) {
        filled = ConstantOfShape<value = float[1] {2}>(shape)
        tiled = Tile(x, shape)
        rows = Slice(shape, zero1, one1)  wanted = Concat<axis = 0>(rows, one1)
        spread = Expand(x, wanted)
        values = Constant<value = float[2] {0, 1}>()  hot = OneHot(labels, depth, values)
        window = HannWindow(depth) }""")
    runs = [{"shape": shape, "depth": depth, "labels": [0, 2, -1]} for shape, depth in
            [([2, 3], 3), ([1, 1], 8), ([0, 4], 4), ([8, 8], 5), ([-1, 2], 3)]]  # fmt: skip
    check_runs(build, model, target, runs, "--bound=8", tolerance=1e-4)


def test_reshape_to_a_shape_from_the_data(build, target):
    model = text_model("(float[2, 6] x, int64[3] shape) => (float[] y) { y = Reshape(x, shape) }")
    shapes = [[2, 3, 2], [0, -1, 3], [-1, 1, 1], [1, 0, -1], [5, 1, 2], [-1, -1, 1], [5, -1, 1]]
    check_runs(build, model, target, [{"shape": shape} for shape in shapes])


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
def test_pads_from_the_data(build, mode):
    model = text_model(f"""(float[4, 5] x, int64[4] pads) => (float[] y) {{
        y = Pad<mode = "{mode}">(x, pads) }}""", opset=19)  # fmt: skip
    pads = [[0, 0, 0, 0], [1, 2, 3, 0], [3, 0, 0, 4], [-1, 1, 0, -2]]
    check_runs(build, model, NATIVE, [{"pads": x} for x in pads], "--bound=12")


def test_slices_and_splits(build, target):
    model = text_model("""(float[9, 4] x, int64[1] a, int64[1] b, int64[3] parts)
        => (float[] head, float[] middle, float[] back, float[] p, float[] q, float[] r) {
        wide = Tanh(x)
        head = Slice(wide, zero1, b)  middle = Slice(wide, a, b, zero1, two1)
        back = Slice(wide, b, a, zero1, minus1)
        p, q, r = Split(wide, parts) }""")
    rows = [(0, 9, [3, 3, 3]), (2, -1, [0, 9, 0]), (-4, 99, [1, 2, 6]), (5, 3, [9, 0, 0])]
    rows += [(0, 0, [4, 4, 4]), (0, 1, [-1, 5, 5])]
    check_runs(build, model, target, [{"a": [a], "b": [b], "parts": x} for a, b, x in rows])


def test_steps_from_the_data(build, target):
    model = text_model("""(float[9, 4] x, int64[2] a, int64[2] b, int64[2] by, int64[1] n)
        => (float[] both, float[] thinned) {
        axes = Constant<value = int64[2] {0, 1}>()  both = Slice(x, a, b, axes, by)
        wide = Tanh(x)  head = Slice(wide, zero1, n)  every = Slice(by, zero1, one1)
        thinned = Slice(head, one1, four1, zero1, every) }""")
    rows = [
        ([0, 0], [9, 4], [1, 1], 9),
        ([1, -1], [99, -99], [2, -1], 3),
        ([-2, 0], [-99, 3], [-3, 2], 0),
        ([99, 3], [2, 1], [-1, 1], 5),
        ([4, 3], [9, -9], [2**62, -(2**62)], 2),
        ([0, 0], [9, 4], [1, 0], 9),
    ]
    check_runs(build, model, target, [{"a": a, "b": b, "by": by, "n": [n]} for a, b, by, n in rows])


def test_limits_that_are_slices_themselves(build):
    model = text_model("""(float[9, 4] x, int64[4] offsets, int64[1] i) => (float[] part) {
        j = Add(i, one1)  k = Add(i, two1)  from = Slice(offsets, i, j)  to = Slice(offsets, j, k)
        part = Slice(x, from, to, zero1) }""")
    check_runs(build, model, NATIVE, [{"offsets": [0, 2, 2, 9], "i": [i]} for i in range(5)])


def test_sizes_of_pictures_from_the_data(build, target):
    model = text_model("""(float[1, 2, 5, 6] x, int64[2] size, float[1, 2, 3] theta,
        float[1, 4, 12] columns, int64[2] image)
        => (float[] cropped, float[] grid, float[] folded, float[] unpooled) {
        cropped = CenterCropPad<axes = [2, 3]>(x, size)
        whole = Concat<axis = 0>(one1, two1, size)  grid = AffineGrid(theta, whole)
        block = Concat<axis = 0>(two1, two1)  folded = Col2Im(columns, image, block)
        peaks, places = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)
        unpooled = MaxUnpool<kernel_shape = [2, 2], strides = [2, 2]>(peaks, places, whole)
        }""", opset=20)  # fmt: skip
    rows = [([5, 6], [4, 5]), ([8, 7], [7, 3]), ([4, 8], [3, 7]), ([5, 6], [4, 4])]
    check_runs(build, model, target, [{"size": a, "image": b} for a, b in rows], "--bound=8")


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resize_by_the_data(build, mode):
    model = text_model(f"""(float[1, 2, 7, 6] x, int64[2] size, float[2] scale, float[4] box)
        => (float[] sized, float[] scaled, float[] cropped) {{
        sizes = Concat<axis = 0>(outer, size)  sized = Resize<mode = "{mode}">(x, , , sizes)
        scales = Concat<axis = 0>(ones, scale)  scaled = Resize<mode = "{mode}">(x, , scales)
        begin, end = Split<num_outputs = 2>(box)  roi = Concat<axis = 0>(zeros, begin, ones, end)
        cropped = Resize<mode = "{mode}", coordinate_transformation_mode = "tf_crop_and_resize",
                         extrapolation_value = 9.0>(x, roi, , sizes) }}""",
        outer=ints(1, 2), ones=np.ones(2, "f4"), zeros=np.zeros(2, "f4"))  # fmt: skip
    runs = [
        {"size": [5, 9], "scale": [2, 1.5], "box": [0.11, 0.23, 0.87, 0.79]},
        {"size": [16, 1], "scale": [0.6, 0.35], "box": [-0.21, 0.13, 0.53, 1.27]},
    ]
    check_runs(build, model, NATIVE, runs, "--bound=16", tolerance=1e-4)


@pytest.mark.parametrize("integer", ["int32", "int64"])
def test_sizes_in_which_the_data_cancels_are_static(build, integer):
    model = text_model(f"""(float[16, 2] x, {integer} p, float[6] keys)
        => (float[] rows, float[] dense, float[] padded, float[] shifted) {{
        width = CastLike(four, p)  unit = CastLike(one, p)
        end = Add(p, width)  places = Range(p, end, unit)  rows = Gather(x, places)
        from = Unsqueeze(p, zero1)  to = Unsqueeze(end, zero1)
        window = Slice(x, from, to)  dense = MatMul(w, window)
        kept = NonZero(keys)  count = Shape<start = 1>(kept)  rest = Sub(ten, count)
        pads = Concat<axis = 0>(zero1, zero1, zero1, rest)
        real = Cast<to = 1>(kept)  padded = Pad(real, pads)
        ahead = Cast<to = 7>(from)  behind = Neg(ahead)
        shift = Concat<axis = 0>(ahead, zero1, behind, zero1)  shifted = Pad(x, shift) }}""",
        w=normal(3, 4), ten=ints(10))  # fmt: skip
    runs = [{"p": p, "keys": keys} for p, keys in [(0, [1] * 6), (12, [0] * 6), (13, [0, 1] * 3)]]
    bundle = check_runs(build, model, NATIVE, runs)
    assert data_dependent_outputs(bundle) == []
    assert "net_run(" in (bundle.folder / "net.h").read_text()


def test_a_window_past_the_end_is_shorter(build):
    model = text_model("""(float[8] x, int64[1] p) => (float[] y) {
        end = Add(p, four1)  y = Slice(x, p, end) }""")
    bundle = check_runs(build, model, NATIVE, [{"p": [p]} for p in (0, 4, 6, 9, -6, -2)])
    assert bundle.manifest["outputs"][0]["shape"] == [4]


def test_layers_after_a_size_from_the_data(build, target):
    model = text_model("""(float[1, 4, 20] x, int64[1] n, float[3, 4] query)
        => (float[] pooled, float[] normed, float[] attended, float[] last, float[] mixed) {
        cut = Slice(x, zero1, n, two1)
        wide = Conv<pads = [1, 1]>(cut, w)  up = ConvTranspose<strides = [2]>(wide, w)
        pooled = MaxPool<kernel_shape = [2]>(up)
        normed = InstanceNormalization(up, scale, scale)
        scores = MatMul(query, cut)  weights = Softmax(scores)
        mixed = Einsum<equation = "bqt,bct->bqc">(weights, wide)
        values = Transpose<perm = [0, 2, 1]>(wide)  attended = MatMul(weights, values)
        steps = Transpose<perm = [2, 0, 1]>(cut)
        all, last = GRU<hidden_size = 2>(steps, g, r) }""",
        w=normal(4, 4, 3), scale=normal(4), g=normal(1, 6, 4), r=normal(1, 6, 2))  # fmt: skip
    check_runs(build, model, target, [{"n": [n]} for n in (20, 1, 7, 16, 17)], tolerance=1e-4)


def test_a_mask_and_a_slice_of_one_length(build):
    model = text_model("""(float[9, 2] x, int64 n) => (float[] y) {
        ends = Unsqueeze(n, zero1)  cut = Slice(x, zero1, ends)
        steps = Range(zero, n, one)  column = Unsqueeze(steps, one1)  ramp = Cast<to = 1>(column)
        shape = Concat<axis = 0>(ends, two1)  zeros = ConstantOfShape(shape)
        sum = Add(cut, ramp)  again = Mul(sum, cut)  y = Sum(again, ramp, zeros) }""")
    check_runs(build, model, NATIVE, [{"n": n} for n in (0, 1, 5, 9, 10, -1)], "--bound=12")


def test_with_ranges_an_output_needs_room_only_for_this_input(build):
    model = text_model("""(float[n] x, int64[1] k) => (float[] y) {
        z = Relu(x)  y = Slice(z, zero1, k) }""")
    runs = [{"x": normal(n), "k": [k]} for n, k in [(3, 2), (3, 50), (1000, 999), (1, 0)]]
    check_runs(build, model, NATIVE, runs, "--dim=n=1..1000")


def test_elements_that_share_bytes(build):
    model = text_model("""(float[3, 3] x, int64[1] n) => (int4[] y) {
        cut = Slice(x, zero1, n, one1)  y = Cast<to = 22>(cut) }""", opset=21)  # fmt: skip
    bundle, x = build(model), np.arange(-4, 5, dtype="f4").reshape(3, 3)
    for n in range(4):
        (y,) = bundle.run({"x": x, "n": ints(n)})
        assert y.astype("f4").tolist() == x[:, :n].tolist()


def test_a_phase_of_exact_zeros_is_finite(build):
    model = text_model("""(float[1, 16, 1] signal, float[2] x) => (float[] phase, float[] plain) {
        spectrum = STFT(signal, four, , four)  turned = Transpose<perm = [0, 2, 1, 3]>(spectrum)
        real = Gather<axis = 3>(turned, zero)  imaginary = Gather<axis = 3>(turned, one)
        slope = Div(imaginary, real)  phase = Atan(slope)
        ratio = Div(x, x)  plain = Atan(ratio) }""")
    bundle = build(model)
    check_against_reference(bundle, model, feed_for(model, {}), 1e-4)
    phase, plain = bundle.run(feed_for(model, {"signal": np.ones((1, 16, 1)), "x": [0, 0]}))
    assert not phase.any() and np.isnan(plain).all()
    phase, _ = bundle.run(feed_for(model, {"signal": np.full((1, 16, 1), np.nan)}))
    assert np.isnan(phase).all()
