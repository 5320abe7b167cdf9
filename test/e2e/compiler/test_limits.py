"""A model past a limit is refused by name, within 5 s of CPU time and 2 GB of address space.

Below the limits, the cost stays in proportion to the model.
"""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from harness import CASTNN, Graph, call, castnn

CAPS = ["prlimit", "--cpu=5", f"--as={2 * 10**9}"]


def model_of(build):
    g = Graph(opset=18)
    g.output(build(g))
    return g.model()


def chain(g, length):
    x = g.input([1])
    for _ in range(length):
        x = g.Neg(x)
    return x


def calls(depth, each):
    """A small file: every function calls the one below it so many times."""
    model = model_of(lambda g: g.node(f"f{depth}", g.input([1]), domain="own"))
    for level in range(depth + 1):
        op_type, domain = (f"f{level - 1}", "own") if level else ("Neg", "")
        body = [
            helper.make_node(op_type, [f"v{k}"], [f"v{k + 1}"], domain=domain) for k in range(each)
        ]
        ends = ["v0"], [f"v{each}"]
        model.functions.append(
            helper.make_function("own", f"f{level}", *ends, body, model.opset_import)
        )
    return model


def nested_branches(depth):
    body = "y = Identity(x)"
    for _ in range(depth):
        other = "else_branch = no () => (y) { y = Neg(x) }"
        body = f"y = If(c) <then_branch = yes () => (y) {{ {body} }}, {other}>"
    return f'<opset_import: ["" : 18]> g (bool c, float[1] x) => (y) {{ {body} }}'


GROWING_LOOP = """<opset_import: ["" : 18]> g (float[1] x) => (y) <int64 n = {1000000000}> {
  y = Loop(n, , x) <body = b (i, go, v) => (go, next) {
    negated = Neg(x)  next = Concat <axis = 0> (v, negated) }> }"""


def counting(g, count):
    return g.Range(np.int64(0), np.int64(count), np.int64(1))


def shape_from_large_tables(g):
    size = np.int64([1])
    for count in range(3):
        size = g.Min(size, g.ReduceMax(g.Neg(g.Neg(counting(g, 2**24 + count)))))
    return g.Reshape(g.input([1]), size)


def shrinking_sequences(g):
    items = g.SplitToSequence(g.input([20_000]))
    for _ in range(2000):
        items = g.SequenceErase(items)
    return g.SequenceLength(items)


def sparse_weight():
    model = model_of(lambda g: g.Add(g.input([1]), "w"))
    values = helper.make_tensor("w", TensorProto.FLOAT, [1], [1])
    indices = helper.make_tensor("", TensorProto.INT64, [1], [0])
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [2**30]))
    return model


def many_strings():
    """Field 14 of a model is an entry of metadata, and these are empty."""
    return model_of(lambda g: chain(g, 1)).SerializeToString() + b"\x72\x00" * 4_000_001


PAST_A_LIMIT = {
    "rank of an input": (lambda: model_of(lambda g: g.Neg(g.input([1] * 9))), "at most 8"),
    "rank": (lambda: model_of(lambda g: g.Reshape(g.input([1]), np.ones(25, np.int64))), "of 24"),
    "elements": (lambda: model_of(lambda g: g.ConstantOfShape(np.int64([2**31]))), "2147483647"),
    "nodes": (lambda: model_of(lambda g: chain(g, 100_001)), "100000 nodes"),
    "nodes of functions": (lambda: calls(depth=9, each=10), "100000 nodes"),
    "nodes of a loop": (lambda: GROWING_LOOP, "100000 nodes"),
    "depth of functions": (lambda: calls(depth=40, each=1), "32 deep"),
    "depth of branches": (lambda: nested_branches(5000), "32 deep"),
    "parts of a tensor": (
        lambda: model_of(lambda g: g.SequenceLength(g.SplitToSequence(g.input([200_000])))),
        "100000 nodes",
    ),
    "items of sequences": (lambda: model_of(shrinking_sequences), "16777216 tensors"),
    "length of a number": (
        lambda: f'<opset_import: ["" : 18]> g () => (y) <float y = {{0.{"1" * 40_000}}}> {{}}',
        "2000 characters",
    ),
    "fields": (many_strings, "4000000 fields"),
    "known operand": (
        lambda: model_of(lambda g: g.ReduceSum(g.input([1]), counting(g, 2**21))),
        "1048576 elements",
    ),
    "folded elements": (lambda: model_of(shape_from_large_tables), "67108864 elements"),
    "sparse weight": (sparse_weight, "67108864 elements"),
}


def compile_capped(model, folder, status, caps=CAPS, flags=()):
    file = folder / ("model.onnxtxt" if isinstance(model, str) else "model.onnx")
    if isinstance(model, onnx.ModelProto):
        model = model.SerializeToString()
    file.write_bytes(model.encode() if isinstance(model, str) else model)
    command = [CASTNN, "compile", file, "-o", folder / "net", "--emit", "source"]
    return call(*caps, *command, *flags, status=status).stderr


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_past_a_limit(limit, tmp_path):
    make, phrase = PAST_A_LIMIT[limit]
    message = compile_capped(make(), tmp_path, status=1)
    assert phrase in message and len(message) < 2000, message[:2000]


def sum_of_the_largest_table(g):
    table = g.Sin(g.Cast(counting(g, 2**31 - 1), to=TensorProto.FLOAT))
    return g.Add(g.input([1]), g.ReduceSum(table))


AT_A_LIMIT = {
    "rank": lambda: model_of(lambda g: g.Flatten(g.Reshape(g.input([1] * 8), np.ones(24, int)))),
    "depth of branches": lambda: nested_branches(31),
    "a constant too large to fold": lambda: model_of(sum_of_the_largest_table),
}


@pytest.mark.parametrize("limit", AT_A_LIMIT)
def test_at_a_limit(limit, tmp_path):
    compile_capped(AT_A_LIMIT[limit](), tmp_path, status=0)
    assert (tmp_path / "net/model.h").exists()


def test_an_einsum_of_many_operands_takes_linear_time(tmp_path):
    """The unknown operator ends the compile once the Einsum is imported."""
    terms = 20_000
    model = model_of(
        lambda g: g.Unknown(g.Einsum(*[g.input([1])] * terms, equation=",".join("i" * terms)))
    )
    assert "not supported" in compile_capped(model, tmp_path, status=1)


def test_a_weight_that_many_layers_share_takes_memory_once(tmp_path):
    def unrolled(g):
        x, shared = g.input([1, 512]), g.weight(g.normal(512, 512))
        for _ in range(400):
            x = g.Tanh(g.MatMul(x, shared))
        return x

    compile_capped(model_of(unrolled), tmp_path, 0, caps=["prlimit", f"--data={200 * 10**6}"])


@pytest.mark.parametrize("targets", ["generic", "x86-avx2,arm-neon"])
def test_rewritten_and_rounded_weights_replace_their_originals(targets, tmp_path):
    """The weights take 268 MB, so the cap has no room for a second copy."""

    def rescaled(g):
        x = g.input([1, 2048])
        for _ in range(16):
            x = g.MatMul(x, g.weight(g.normal(2048, 2048, scale=1 / 32)))
            x = g.Tanh(g.Mul(x, g.weight(g.normal(2048))))
        return x

    caps = ["prlimit", f"--data={520 * 10**6}"]
    flags = ["--precision", "fp16", "--target", targets]
    compile_capped(model_of(rescaled), tmp_path, 0, caps, flags)


def test_a_long_run_of_assignments_lists_few_pieces(tmp_path):
    def assignments(g):
        table, row = g.input([600, 4]), g.input([1, 4])
        for number in range(300):
            table = g.ScatterND(table, np.int64([[2 * number]]), row)
        return table

    onnx.save(model_of(assignments), tmp_path / "model.onnx")
    ir = castnn("compile", tmp_path / "model.onnx", "--emit-ir", "optimized").stdout
    assert 2 < max(line.count("%") for line in ir.splitlines() if "graph.concat" in line) < 100


def optimize_within(limit, g, folder):
    onnx.save(g.model(), folder / "model.onnx")
    command = [CASTNN, "compile", folder / "model.onnx", "--emit-ir", "optimized"]
    return call("prlimit", limit, *command).stdout


def test_a_value_that_each_step_uses_twice_is_followed_once(tmp_path):
    g = Graph()

    def doubled(x):
        for _ in range(28):
            x = g.Add(x, x)
        return x

    weights = g.Cast(g.normal(8, 8).astype(np.float16), to=onnx.TensorProto.FLOAT)
    g.output(g.MatMul(g.input([4, 8]), doubled(weights)))
    scale = np.float32(0.5)
    left = g.DequantizeLinear(g.input(np.ones((4, 8), np.uint8)), scale)
    right = g.DequantizeLinear(np.arange(64, dtype=np.int8).reshape(8, 8), scale)
    g.output(g.QuantizeLinear(doubled(g.MatMul(left, right)), scale))
    assert "zero_point" in optimize_within("--cpu=5", g, tmp_path)


def test_the_steps_of_a_chain_on_a_weight_are_freed(tmp_path):
    g = Graph()
    weights = g.weight(g.normal(1024, 2048))
    for _ in range(32):
        weights = g.Add(weights, np.float32(1))
    g.output(g.MatMul(g.input([4, 1024]), weights))
    assert "graph.map" not in optimize_within(f"--data={150 * 10**6}", g, tmp_path)
