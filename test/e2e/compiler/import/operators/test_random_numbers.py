"""The distributions of the random operators, and what decides their values."""

import math

import numpy as np
import onnx
import pytest

from harness import NATIVE, ROOT, TARGETS, RunError, call, castnn, compile_model
from harness.data_sizes import feed_for, normal, text_model
from harness.series import Series

COUNT = 200_000
CHANCES = np.float32([0.1, 0.2, 0, 0.65, 0.05])
with np.errstate(divide="ignore"):
    LOGITS = np.log(CHANCES)[None] + 1000

SAMPLERS = text_model(
    f"""() => (float[] uniform, float[] normal, float[] twin, float[] flips, int32[] labels,
               float[] dropped, float[] trips) {{
    uniform = RandomUniform<shape = [{COUNT}], low = -1.0, high = 3.0>()
    normal = RandomNormalLike<mean = 2.0, scale = 0.5>(uniform)
    twin = RandomNormalLike<mean = 2.0, scale = 0.5>(uniform)
    shape = Shape(uniform)  chances = Expand(ratio, shape)  flips = Bernoulli(chances)
    labels = Multinomial<sample_size = {COUNT}>(logits)
    dropped = Dropout(chances, ratio, yes)
    trips = Loop(four, yes) <body = step (int64 i, bool go) => (bool more, float[] row) {{
        row = RandomUniform<shape = [{COUNT // 4}]>()  more = Identity(go) }}> }}""",
    ratio=np.float32(0.3),
    logits=LOGITS,
)
NAMES = [output.name for output in SAMPLERS.graph.output]


def draw(bundle, seed=7, threads=1, runs=2):
    """For each output, an array with a row for each run."""
    program = bundle.build_driver(ROOT / "test/e2e/programs/draws.c")
    env = {"CASTNN_WEIGHTS_DIR": bundle.folder}
    call(*bundle.target.emulator, program, seed, threads, runs, cwd=program.parent, env=env)
    words = np.fromfile(program.with_name("drawn"), np.int32).reshape(runs, len(NAMES), COUNT)
    rows = dict(zip(NAMES, words.swapaxes(0, 1), strict=True))
    return {name: x if name == "labels" else x.view(np.float32) for name, x in rows.items()}


@pytest.fixture(scope="module")
def samplers(tmp_path_factory):
    return compile_model(SAMPLERS, tmp_path_factory.mktemp("samplers") / "net", TARGETS["generic"])


@pytest.fixture(scope="module")
def drawn(samplers):
    return draw(samplers)


def run(bundle, feed):
    """`Bundle.run` would insist that two runs give the same bits."""
    (result,) = Series(bundle).run([feed], 1, spoiler=feed)
    return result


def assert_distributed(samples, cdf):
    """Kolmogorov and Smirnov's test, at a level of 0.001."""
    shares = cdf(np.sort(samples.ravel().astype(np.float64)))
    assert (
        np.abs(shares - (np.arange(shares.size) + 0.5) / shares.size).max()
        < 1.95 / shares.size**0.5
    )


def assert_share(hits, chance):
    assert abs(hits.mean() - chance) <= 4 * math.sqrt(chance * (1 - chance) / hits.size)


def test_uniform(drawn):
    assert drawn["uniform"].min() >= -1 and drawn["uniform"].max() < 3
    assert_distributed(drawn["uniform"], lambda x: (x + 1) / 4)


def test_normal(drawn):
    z = (np.concatenate([drawn["normal"], drawn["twin"]]) - 2) / 0.5
    assert_distributed(z, np.vectorize(lambda x: math.erfc(-x / 2**0.5) / 2))
    for far in (3, 4):
        assert_share(np.abs(z) > far, math.erfc(far / 2**0.5))


def test_bernoulli_multinomial_and_dropout(drawn):
    assert set(np.unique(drawn["flips"])) == {0, 1}
    assert_share(drawn["flips"] == 1, 0.3)
    for label, chance in enumerate(CHANCES):
        assert_share(drawn["labels"] == label, float(chance))
    assert np.unique(drawn["dropped"]) == pytest.approx([0, 0.3 / 0.7])
    assert_share(drawn["dropped"] == 0, 0.3)


def test_runs_nodes_trips_seeds_and_neighbours_are_independent(samplers, drawn):
    first, trips = drawn["normal"][0], drawn["trips"][0].reshape(4, -1)
    others = [drawn["normal"][1], drawn["twin"][0], drawn["uniform"][0], np.roll(first, 1)]
    others += [draw(samplers, seed)["normal"][k] for seed in (8, 7 + 2**32) for k in (0, 1)]
    for a, b in [*((first, other) for other in others), (trips[0], trips[1])]:
        assert abs(np.corrcoef(a, b)[0, 1]) < 4 / a.size**0.5


def test_one_seed_gives_the_same_bits_everywhere(build, target, drawn):
    again = draw(build(SAMPLERS, target), threads=3)
    for name in NAMES:
        assert np.array_equal(again[name], drawn[name]), name


def test_values_do_not_follow_the_bounds(build):
    model = text_model("(float[a, b] x) => (float[] y) { y = RandomNormalLike(x) }")
    ranges = (["--shape=x=3x5"], ["--shape=x=1..4x1..70"])
    fixed, ranged = (run(build(model, NATIVE, *x), {"x": normal(3, 5)})[0] for x in ranges)
    assert np.array_equal(fixed, ranged)


def test_narrow_floats_stay_below_the_upper_end(build):
    model = text_model("""(float16[99999] x) => (float16[] y) { y = RandomUniformLike(x) }""")
    (y,) = run(build(model), feed_for(model, {}))
    assert y.dtype == np.float16 and 0.99 < y.max() < 1


def test_dropout_follows_its_operands(build):
    model = text_model("""(float[4000] x, float ratio, bool trains) => (float[] y, bool[] mask) {
        y, mask = Dropout(x, ratio, trains) }""")
    bundle = build(model)
    for ratio, trains, kept in [(0.75, True, 0.25), (0.75, False, 1), (0, True, 1)]:
        feed = feed_for(model, {"ratio": ratio, "trains": trains})
        y, mask = run(bundle, feed)
        assert_share(mask, kept)
        assert np.array_equal(y, feed["x"] * mask / np.float32(kept))
    assert isinstance(run(bundle, feed_for(model, {"ratio": 1, "trains": True})), RunError)


def test_the_command_line_takes_a_seed_and_verifies_with_it(samplers, drawn, tmp_path):
    castnn("run", samplers.folder, "--seed=7", "-o", tmp_path)
    assert np.array_equal(np.load(tmp_path / "normal.npy"), drawn["normal"][0])
    onnx.save(SAMPLERS, tmp_path / "samplers.onnx")
    assert "WRONG" not in castnn("verify", tmp_path / "samplers.onnx").stdout
