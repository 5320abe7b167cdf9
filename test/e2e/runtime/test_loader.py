"""The ES module of a WebAssembly bundle, and its types."""

import shutil

import castnn as package
import ml_dtypes
import numpy as np
import onnx
import pytest

from cases.bundles import BAD_WEIGHTS, OUT_OF_MEMORY, STRICT, small_network
from cases.tiny_decoder import decoder, encoder, expected_logits
from harness import (
    TARGETS,
    Bundle,
    Graph,
    RangedGraph,
    Target,
    assert_close,
    assert_outputs_close,
    call,
    castnn,
    compile_model,
    reference,
    refusal,
)
from harness.javascript import disassembly, evaluate, run_with_loader, serve

WASM = TARGETS["wasm"]
SHAPE_MISMATCH, INDEX_OUT_OF_RANGE, BOUND_EXCEEDED = 5, 9, 10
NETWORK = small_network(12)
RUN = "[...model.run({ x: Float32Array.from(x) }).y.data]"


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    return compile_model(NETWORK, tmp_path_factory.mktemp("wasm") / "net", WASM)


def assert_right(values):
    assert_close(np.float32([values]), reference(NETWORK)[0])


@pytest.mark.parametrize("relaxed", [False, True])
def test_each_module_is_right_and_needs_only_the_loader_and_weights(network, tmp_path, relaxed):
    module = network.folder / ("net.relaxed.wasm" if relaxed else "net.wasm")
    (tmp_path / "net").mkdir()
    for name in (module.name, "net.mjs", "net_weights.bin", "net.json"):  # The last is for Bundle.
        shutil.copy(network.folder / name, tmp_path / "net")
    results = run_with_loader(Bundle(tmp_path / "net"), NETWORK.feed, relaxed)
    assert_outputs_close(results, reference(NETWORK))
    assert ("relaxed_madd" in disassembly(module)) == relaxed
    sections = call("llvm-objdump-22", "--headers", module).stdout.split()
    assert "EXPORT" in sections
    assert "IMPORT" not in sections


def test_weights_come_from_any_source_and_in_pieces(network):
    script = f"""
      const bytes = fs.readFileSync("net/net_weights.bin"), seen = [];
      const pieces = new ReadableStream({{ start(stream) {{
        for (let at = 0; at < bytes.length; at += 1001)
          stream.enqueue(bytes.subarray(at, at + 1001));
        stream.close();
      }} }});
      await load({{ weights: pieces, onProgress: (...both) => seen.push(both) }});
      assert.deepEqual(seen[0], [1001, bytes.length]);
      assert.deepEqual(seen.at(-1), [bytes.length, bytes.length]);

      const url = address + "/net_weights.bin", results = [];
      const wasm = new WebAssembly.Module(fs.readFileSync("net/net.wasm"));
      for (const weights of [bytes, new Blob([bytes]), "net/net_weights.bin", url, fetch(url)]) {{
        const model = await load({{ weights, wasm }});
        results.push({RUN});
      }}
      await assert.rejects(load({{ weights: url + "x" }}), /bin.*404/);
      return results;
    """
    with serve(network.folder) as (address, _):
        results = evaluate(network, script, address=address, x=NETWORK.feed["x"].ravel().tolist())
    assert len(results) == 5
    for values in results:
        assert_right(values)


def test_bad_weights_are_named_for_what_they_are(network):
    script = """
      const bytes = fs.readFileSync("net/net_weights.bin");
      const damaged = Uint8Array.from(bytes, (byte, at) => byte ^ (at === 999));
      const page = new TextEncoder().encode("<!doctype html>".repeat(9999));
      const said = (error) => [error instanceof CastnnError && error.status, error.message];
      const files = [damaged, bytes.subarray(0, 500), page, new Uint8Array()];
      return Promise.all(files.map((weights) => load({ weights }).catch(said)));
    """
    causes = ["damaged", "cut short at 500", "not a castnn weights file", "cut short at 0"]
    for (status, message), cause in zip(evaluate(network, script), causes, strict=True):
        assert status == BAD_WEIGHTS and cause in message


def test_a_wrong_input_is_refused_and_the_session_lives_on(network):
    script = f"""
      const model = await load(), data = Float32Array.from(x);
      for (const [feeds, expected] of [
        [{{}}, /input 'x' is missing/],
        [undefined, /input 'x' is missing/],
        [{{ x: data, z: data }}, /no input 'z'; run takes {{ x }}/],
        [{{ x: Float64Array.from(x) }}, /is float32: .* Float32Array, not Float64Array/],
        [{{ x: {{ dims: [1] }} }}, /not undefined/],
        [{{ x: [[1], [2]] }}, /element 0/],
        [{{ x: data.subarray(1) }}, /2303 elements.*1,16,12,12/],
        [{{ x: {{ data, dims: [-1, 16, 12, 12] }} }}, /no shape/],
        [{{ x: {{ data, dims: [16, 1, 12, 12] }} }}, {{ status: {SHAPE_MISMATCH}, message: /x/ }}],
      ])
        assert.throws(() => model.run(feeds), expected);
      assert.throws(() => model.truncate(0), /--kv-cache/);

      const first = model.run({{ x }}).y, kept = [...first.data];
      const part = new Float32Array(x.length + 3).subarray(3);
      model.run({{ x: {{ data: part, dims: [1n, 16n, 12n, 12n] }} }});
      assert.deepEqual([[...first.data], first.dims, first.type], [kept, [1, 10], "float32"]);
      return kept;
    """
    assert_right(evaluate(network, script, x=NETWORK.feed["x"].ravel().tolist()))


def test_every_kind_of_element_passes_and_none_is_changed_silently(build):
    g = Graph(opset=21)
    types = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
    for dtype in [*types, np.float16, np.float64, ml_dtypes.bfloat16, bool]:
        x = g.input(np.array([[1, 0, 100], [3, 0, 7]]).astype(dtype), np.dtype(dtype).name)
        g.output(g.Transpose(x))
    g.output(g.Transpose(g.input(np.array([["\ufeffé", ""], ["a\0b", "日本"]], object), "text")))
    bundle = build(g, WASM)
    assert_outputs_close(run_with_loader(bundle, g.feed), [x.T for x in g.feed.values()], 0)
    script = """
      const model = await load(), six = [1, 0, 1, 1, 0, 1];
      const bits = new Uint16Array(6), text = ["a", "b", "c", "d"];
      const feeds = Object.fromEntries(model.inputs.map(({ name }) => [name, six]));
      Object.assign(feeds, { float16: bits, bfloat16: bits, text });
      feeds.uint8 = Uint8ClampedArray.from(six);
      assert.deepEqual([...Object.values(model.run(feeds))[6].data], [1n, 1n, 0n, 0n, 1n, 1n]);
      const wrong = { int8: 128, uint32: -1, int32: 0.5, int64: 2 ** 60, uint64: -1n, bool: 2 };
      for (const [name, value] of Object.entries({ ...wrong, float64: "1", float16: 1 }))
        assert.throws(() => model.run({ ...feeds, [name]: [value, ...six.slice(1)] }), TypeError);
      assert.throws(() => model.run({ ...feeds, text: [1, 2, 3, 4] }), /array of strings/);
    """
    evaluate(bundle, script)


def test_ranges_and_sizes_from_the_data(build):
    g = RangedGraph(n=range(0, 70001))
    x = g.input(["n", 4], "x")
    g.output(g.Relu(g.MatMul(x, g.normal(4, 9))), g.NonZero(g.Greater(x, np.float32(2))))
    g.output(g.Gather(g.normal(5), g.input([1], "at", lambda _: np.array([3]))))
    bundle = build(g, WASM, *g.options)
    for n in (0, 3, 70000):
        feed = g.feed_at(n=n)
        assert_outputs_close(run_with_loader(bundle, feed), reference(g, feed))
    script = """
      const model = await load();
      const run = (n, at) =>
        model.run({ x: { data: new Float32Array(4 * n), dims: [n, 4] }, at: [at] });
      assert.throws(() => model.run({ x: new Float32Array(4), at: [0] }), /give { data, dims }/);
      assert.throws(() => run(70001, 0), { message: /axis 0 of input 'x' must be in 0..70000/ });
      assert.throws(() => run(1, 5), { status });
      return [1, 70000, 2].map((n) => Object.values(run(n, 0))[0].dims);
    """
    assert evaluate(bundle, script, status=INDEX_OUT_OF_RANGE) == [[1, 9], [70000, 9], [2, 9]]


def test_a_state_is_the_sessions_or_the_callers(build):
    g = Graph()
    total = g.Add(g.input([2], "total"), g.input([2], "x"), outputs=["next"])[0]
    g.output(total, *g.Neg(total, outputs=["y"]))
    script = """
      const model = await load(), seen = [];
      const step = (more) =>
        seen.push(Object.values(model.run({ x: [1, 2], ...more })).map((y) => [...y.data]));
      step();
      const saved = model.saveState();
      step({ total: [10, 10] });
      step();
      model.restoreState(saved);
      step();
      model.resetState();
      step();
      assert.throws(() => model.restoreState(saved.subarray(1)), CastnnError);
      return seen;
    """
    once, twice = [[-1, -2]], [[-2, -4]]
    seen = evaluate(build(g, WASM, "--state=total=next"), script)
    assert seen == [once, [[11, 12], [-11, -12]], twice, twice, once]


def test_several_models_and_a_decoder_with_their_types(tmp_path):
    onnx.save(encoder().model(), tmp_path / "e.onnx")
    onnx.save(decoder().model(), tmp_path / "d.onnx")
    options = ["--kv-cache=6", "--last-token", "--dim=frames=3", "--target=wasm", "--name=net"]
    castnn("compile", "encoder=e.onnx", "decoder=d.onnx", "-o", "net", *options, cwd=tmp_path)
    script = """
      const { encoder, decoder } = await load();
      const say = (...ids) =>
        decoder.run({ input_ids: { data: ids, dims: [1, ids.length] } }).logits;
      say(4, 9, 30);
      decoder.truncate(2);
      assert.deepEqual(encoder.run({ source: [1, 2, 3] }).heard.dims, [1, 3, 8]);
      assert.throws(() => say(1, 2, 3, 4, 5), { status });
      return [[...say(7).data], decoder.length, decoder.capacity];
    """
    logits, *lengths = evaluate(Bundle(tmp_path / "net"), script, status=BOUND_EXCEEDED)
    assert lengths == [3, 6]
    assert_close(np.float32(logits), expected_logits(decoder(), [4, 9, 7])[0, -1], 1e-4)

    (tmp_path / "app.mts").write_text("""
      import { load } from "./net/net.mjs";
      const { encoder, decoder } = await load({ weights: fetch("x"), seed: 1n });
      const heard: Float32Array = encoder.run({ source: [1, 2, 3] }).heard.data;
      decoder.run({ input_ids: { data: new BigInt64Array(1), dims: [1, 1] } }).logits.dims[0]++;
      decoder.restoreState(decoder.saveState());
      // @ts-expect-error
      encoder.truncate(0);
      // @ts-expect-error
      encoder.run({ source: heard });
      // @ts-expect-error
      decoder.run({ ids: [1] });
    """)
    settings = ["--strict", "--noEmit", "--target", "es2022", "--module", "nodenext"]
    call("tsc", *settings, "app.mts", cwd=tmp_path)


def test_a_models_text_stays_text(build, tmp_path):
    names = ["__proto__", 'a"; process.exit(9); //\n', "*/ ${x} `\u2028</script>", "/* files */"]
    g = Graph()
    for name in names:
        g.output(*g.Neg(g.input([1], name), outputs=[name[::-1]]))
    model = g.model()
    onnx.helper.set_model_props(model, dict(zip(names, names, strict=True)))
    bundle = build(model, WASM)
    assert_outputs_close(run_with_loader(bundle, g.feed), reference(g))
    metadata = evaluate(bundle, "return Object.entries((await load()).metadata)")
    assert sorted(metadata) == sorted([name, name] for name in names)
    call("tsc", "--strict", "--noEmit", "--target", "es2022", bundle.folder / "net.d.mts")


def test_generic_makes_a_module_without_simd_in_place_of_the_last(build):
    folder = build(NETWORK, WASM).folder
    bundle = compile_model(NETWORK, folder, Target("generic"), "--platform=wasm")
    assert not (folder / "net.relaxed.wasm").exists()
    assert "f32x4" not in disassembly(folder / "net.wasm")
    assert_outputs_close(run_with_loader(bundle, NETWORK.feed), reference(NETWORK))


def test_a_bundle_builds_and_loads_in_a_folder_of_any_name(tmp_path):
    bundle = compile_model(NETWORK, tmp_path / 'my "100%" #é?' / "net", WASM)
    assert_outputs_close(run_with_loader(bundle, NETWORK.feed), reference(NETWORK))


def test_python_says_that_it_cannot_run_it(own_cache):
    with pytest.raises(package.CompileError, match="use `castnn compile`"):
        package.compile(NETWORK.model(), target="wasm")


def test_what_webassembly_cannot_hold_is_refused(tmp_path):
    mixed = refusal(NETWORK, tmp_path / "net", target=Target("wasm,x86-avx2"))
    assert "has one target" in mixed
    g = RangedGraph(n=range(1, 3))
    wide = g.MatMul(g.input(["n", 4], "x"), g.normal(4, 1024))
    g.output(g.MatMul(g.Softmax(wide, axis=0), g.normal(1024, 4)))
    for target in (WASM, Target("arm-neon32,generic")):
        assert "4 GB" in refusal(g, tmp_path / "net", "--dim=n=1..900000", target=target)


def test_a_decoder_whose_logits_could_pass_the_memory_still_takes_short_runs(build):
    g, words = Graph(), 1 << 17
    x = g.Gather(g.normal(50, 2), g.input(np.array([[0]]), "input_ids", ["batch", "tokens"]))
    past = g.input([1, 1, 0, 2], "past_key_values.0.key", ["batch", 1, "past", 2])
    present = g.Concat(past, g.Unsqueeze(x, np.array([1])), axis=2, outputs=["present.0.key"])
    g.output(*g.MatMul(x, g.normal(2, words), outputs=["logits"]), *present)
    # The bytes of 8,193 tokens' logits, modulo 2^32, are those of one.
    script = """
      const model = await load();
      const say = (n) => model.run({ input_ids: { data: new BigInt64Array(n), dims: [1, n] } });
      assert.throws(() => say(8193), { status });
      return [say(2).logits.dims, model.length];
    """
    bundle = build(g, WASM, "--kv-cache=9000", "--cxxflags", STRICT)
    assert evaluate(bundle, script, status=OUT_OF_MEMORY) == [[1, 2, words], 2]
