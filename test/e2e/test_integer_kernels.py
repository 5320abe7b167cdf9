"""The kernels for bytes, on seeded random shapes, against exact arithmetic."""

import itertools

import numpy as np
import pytest

from harness import NATIVE, TARGETS, Graph, assert_close
from harness.builds import quick, with_flags

CHANNELS = [1, 2, 3, 4, 5, 8, 13, 16, 24, 37, 64, 70]
SIGNS = list(itertools.product([np.uint8, np.int8], repeat=2))


class Products:
    """A graph of integer products, each with the result and the algorithm that it must have."""

    def __init__(self, seed):
        self.graph = Graph(seed=seed)
        self.random = self.graph.random
        self.expected = []
        self.signs = itertools.cycle(SIGNS)

    def pick(self, choices, count=None):
        return self.random.choice(choices, count).tolist()

    def bytes(self, dtype, shape, extreme=False):
        """`extreme` ones make pairs of products that pass 16 bits."""
        limits = np.iinfo(dtype)
        if extreme:
            return np.asarray(self.random.choice([limits.min, limits.max], shape), dtype)
        return np.asarray(self.random.integers(limits.min, limits.max + 1, shape), dtype)

    def operand(self, value, constant):
        return value if constant else self.graph.input(value)

    def operands(self, left, right, zeros, constant):
        """Two operands with their zero points; `constant` says which the compiler knows."""
        first, second = next(self.signs)
        extreme = self.pick([False, True])
        values = [
            self.bytes(first, left, extreme),
            self.bytes(second, right, extreme),
            self.bytes(first, (), extreme),
            self.bytes(second, zeros, extreme) * second(self.pick([0, 1])),
        ]
        # A handful of constant weights would be widened at compile time, and need no such kernel.
        known = [False, constant[0] and values[1].size > 16, *constant[1:]]
        names = list(map(self.operand, values, known))
        return names, [value.astype(np.int64) for value in values]

    def expect(self, op_type, names, want, algorithm, **attributes):
        name = f"{op_type} {len(self.expected)} {algorithm} {want.shape} {attributes}"
        self.graph.output(self.graph.node(op_type, *names, name=name, **attributes))
        self.expected.append((name, algorithm, want))

    def matmul(self, left, right, constant=(True, True, True)):
        names, (a, b, a_zero, b_zero) = self.operands(left, right, right[-1:], constant)
        self.expect("MatMulInteger", names, (a - a_zero) @ (b - b_zero), "int8-tiled")

    def conv(self, algorithm, rank=2, constant=(True, True, True), **fixed):
        groups = self.pick([1, 1, 2])
        inputs = self.pick(CHANNELS[1:] if groups == 1 else CHANNELS[1:7])
        outputs = self.pick(CHANNELS[1:] if groups == 1 else [3, 5, 13, 16])
        kernel, pads = self.pick([2, 3, 3, 5], rank), self.pick([0, 1, 2], 2 * rank)
        strides, dilations = self.pick([1, 1, 2, 3], rank), self.pick([1, 1, 2], rank)
        if algorithm == "int8-pointwise":
            kernel, pads = [1] * rank, [0] * 2 * rank
        elif algorithm == "int8-depthwise":
            groups, inputs, outputs = self.pick(CHANNELS[4:]), 1, 1
        elif algorithm == "int8-grouped":
            groups, inputs, outputs = self.pick(CHANNELS[3:7]), self.pick([1, 2, 3]), 2
        elif algorithm == "int8-winograd":
            groups, kernel, strides, dilations = 1, [3, 3], [1, 1], [1, 1]
        groups, inputs, outputs = fixed.get("channels", (groups, inputs, outputs))
        spans = (np.array(kernel) - 1) * dilations + 1
        sides = fixed.get("sides") or spans + self.random.integers(3, 24 // rank, rank)
        left = [self.pick([1, 1, 2]), groups * inputs, *sides]
        right = [groups * outputs, inputs, *kernel]
        names, (x, w, x_zero, w_zero) = self.operands(left, right, right[:1], constant)

        padded = np.pad(x - x_zero, [(0, 0), (0, 0), *zip(pads[:rank], pads[rank:], strict=True)])
        windows = np.lib.stride_tricks.sliding_window_view(padded, spans, range(2, 2 + rank))
        windows = windows[(..., *(slice(None, None, step) for step in strides + dilations))]
        weights = (w.T - w_zero).T
        summed = [1, *range(2 + rank, 2 + 2 * rank)], range(1, 2 + rank)
        parts = zip(np.split(windows, groups, 1), np.split(weights, groups), strict=True)
        want = np.concatenate([np.tensordot(*part, summed) for part in parts], -1)
        window = {"pads": pads, "strides": strides, "dilations": dilations, "group": groups}
        self.expect("ConvInteger", names, np.moveaxis(want, -1, 1), algorithm, **window)

    def check(self, bundle, **run):
        results = bundle.run(self.graph.feed, **run)
        for got, (name, algorithm, want) in zip(results, self.expected, strict=True):
            assert bundle.algorithms[name] == algorithm, name
            assert_close(got, want, what=name)


def draw_products(seed):
    products = Products(seed)
    rows, depth, columns = (products.pick(CHANNELS, 3) for _ in range(3))
    products.matmul([rows[0], depth[0]], [depth[0], columns[0]])
    products.matmul([rows[1], depth[1]], [depth[1], columns[1]], constant=(True, False, False))
    products.matmul([2, rows[2], depth[2]], [2, depth[2], columns[2]], (False, True, True))
    products.conv("int8-pointwise")
    products.conv("int8-direct")
    products.conv("int8-direct", products.pick([1, 3]), constant=(seed % 2 == 0, False, True))
    products.conv("int8-depthwise", constant=(True, seed % 2 == 0, True))
    products.conv("int8-grouped")
    return products


def test_random_products(build, cpu_target, full):
    """Each target draws its own shapes."""
    first = 100 * len(cpu_target.name) + sum(cpu_target.name.encode())
    for seed in range(first, first + (25 if full else 1)):
        products = draw_products(seed)
        built = cpu_target if full and seed == first else quick(cpu_target)
        bundle = build(products.graph, built, "--conv-algorithm", "direct")
        products.check(bundle)
        if cpu_target.name == "arm-neon" and cpu_target.emulator:
            without_sdot = [*bundle.target.emulator, "-cpu", "cortex-a53"]
            products.check(bundle, launcher=without_sdot)


@pytest.mark.skipif("x86-avx2" not in TARGETS, reason="only AVX2 multiplies whole words")
def test_winograd_is_exact(build, full):
    for seed in range(10 if full else 1):
        products = Products(seed)
        for _ in range(3):
            products.conv("int8-winograd")
        products.conv("int8-winograd", channels=(1, 80, 40), sides=[70, 45])
        # The greatest sum that is left after the transforms' factor of 64, and one beyond it.
        for channels, algorithm in [(114, "int8-winograd"), (115, "int8-direct")]:
            x = products.graph.input(np.full([1, channels, 6, 6], 255, np.uint8))
            weights = np.full([2, channels, 3, 3], -128, np.int8)
            weights[1] = 127
            want = 255 * weights.sum((1, 2, 3)).reshape(1, 2, 1, 1) * np.ones([4, 4], int)
            products.expect("ConvInteger", [x, weights], want, algorithm)
        target = quick(TARGETS["x86-avx2"])
        products.check(build(products.graph, target, "--conv-algorithm", "winograd"), threads=2)


@pytest.mark.skipif("x86-avx2" not in TARGETS, reason="only AVX2 has products that saturate")
def test_large_pairs_are_multiplied_apart(build):
    products = Products(seed=2)
    g = products.graph
    sizes = [(50, 64, 64, 0.02), (13, 100, 70, 1), (200, 2048, 136, 0.01), (2, 72, 200, 0.5)]
    for (rows, depth, columns, share), dtype in zip(sizes, [np.uint8, np.int8] * 2, strict=True):
        large = g.random.random([1, depth, rows]) < share
        values = np.where(large, 255, g.random.integers(0, 130, large.shape)) + np.iinfo(dtype).min
        zero = dtype(np.iinfo(dtype).min + (3 if rows > 20 else 0))
        # The layer before scales each channel, and scales it back.
        factors, same = np.int8([1, 2] * (depth // 2)), [np.float32(1), zero]
        layer = [factors.reshape(-1, 1, 1), 1 / factors.astype(np.float32), np.int8(0)]
        x = g.QLinearConv(g.input(values.astype(dtype)), *same, *layer, *same, group=depth)
        x = g.Transpose(x, perm=[0, 2, 1])
        weights = products.bytes(np.int8, [depth, columns], extreme=True)
        want = (values.transpose(0, 2, 1) - int(zero)) @ weights
        products.expect("MatMulInteger", [x, weights, zero], want, "int8-tiled")
    bundle = build(g, quick(TARGETS["x86-avx2"]))
    sources = "".join(path.read_text() for path in bundle.folder.glob("*kernels*.cpp"))
    assert "vi_dot_small_pairs" in sources and "vi_products_of_words" not in sources
    for threads in [1, 3]:
        products.check(bundle, threads=threads)


def test_products_that_are_cut_into_passes_blocks_and_tasks(build):
    products = Products(seed=1)
    products.matmul([13, 9216], [9216, 70])
    products.matmul([1, 2051], [2051, 300])
    products.conv("int8-direct", channels=(1, 3, 24), sides=[60, 50])
    products.conv("int8-direct", channels=(1, 96, 200), sides=[12, 11])
    products.conv("int8-pointwise", channels=(1, 1024, 136), sides=[9, 9])
    bundle = build(products.graph, NATIVE, "--conv-algorithm", "direct")
    for threads in [1, 3]:
        products.check(bundle, threads=threads)


@pytest.mark.full
def test_baseline_instructions_alone(build, cpu_target):
    target = with_flags(quick(cpu_target), "-DCASTNN_NO_EXTENSIONS")
    for seed in range(4):
        products = draw_products(seed)
        products.check(build(products.graph, target, "--conv-algorithm", "direct"))
