"""Int8 matmuls and convolutions on seeded random shapes, with their exact results."""

import itertools

import numpy as np

from harness import Graph, assert_close

CHANNELS = [1, 2, 3, 4, 5, 8, 13, 16, 24, 37, 64, 70]


SIGNS = list(itertools.product([np.uint8, np.int8], repeat=2))


def convolved(x, weights, pads, strides=None, dilations=None, group=1):
    rank = x.ndim - 2
    strides, dilations = strides or [1] * rank, dilations or [1] * rank
    spans = (np.array(weights.shape[2:]) - 1) * dilations + 1
    padded = np.pad(x, [(0, 0), (0, 0), *zip(pads[:rank], pads[rank:], strict=True)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, spans, range(2, 2 + rank))
    windows = windows[(..., *(slice(None, None, step) for step in strides + dilations))]
    summed = [1, *range(2 + rank, 2 + 2 * rank)], range(1, 2 + rank)
    parts = zip(np.split(windows, group, 1), np.split(weights, group), strict=True)
    return np.moveaxis(np.concatenate([np.tensordot(*part, summed) for part in parts], -1), -1, 1)


class Int8Gemms:
    """A graph of int8 GEMMs, each with the result and the algorithm that it must have."""

    def __init__(self, seed):
        self.graph = Graph(seed=seed)
        self.random = self.graph.random
        self.expected = []
        self.signs = itertools.cycle(SIGNS)

    def pick(self, choices, count=None):
        return self.random.choice(choices, count).tolist()

    def codes(self, dtype, shape, extreme=False):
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
            self.codes(first, left, extreme),
            self.codes(second, right, extreme),
            self.codes(first, (), extreme),
            self.codes(second, zeros, extreme) * second(self.pick([0, 1])),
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
        window = {"pads": pads, "strides": strides, "dilations": dilations, "group": groups}
        want = convolved(x - x_zero, (w.T - w_zero).T, **window)
        self.expect("ConvInteger", names, want, algorithm, **window)

    def small_weights(self, *shape):
        """Few of their pairs could saturate `vpmaddubsw`, and some only just."""
        weights = self.random.integers(-40, 41, shape, np.int8)
        extreme = [(-128, -128), (127, 127)] * (shape[1] > 1000)
        for pair in [(-128, -30), (25, 127), (-64, -65), (85, 85), *extreme]:
            channel = 2 * self.random.integers(shape[1] // 2)
            weights[self.random.integers(shape[0]), channel : channel + 2].T[...] = pair
        return weights

    def large_inputs(self, *shape):
        """An input of which half is at the top of its type, its zero point, and its values."""
        dtype = next(self.signs)[1]
        top = self.random.random(shape) < 0.5
        x = np.where(top, np.iinfo(dtype).max, self.codes(dtype, shape)).astype(dtype)
        zero = dtype(np.iinfo(dtype).min + 130)
        return self.graph.input(x), zero, x.astype(np.int64) - int(zero)

    def matmul_of_small_weights(self, rows, depth, columns):
        name, zero, x = self.large_inputs(rows, depth)
        weights = self.small_weights(columns, depth).T
        self.expect("MatMulInteger", [name, weights, zero], x @ weights, "int8-tiled")

    def conv_of_small_weights(self, image, kernel, **window):
        """`image` starts with the input's channels, and `kernel` with the output's."""
        name, zero, x = self.large_inputs(2, *image)
        weights = self.small_weights(kernel[0], image[0] // window.get("group", 1), *kernel[1:])
        want = convolved(x, weights, **window)
        self.expect("ConvInteger", [name, weights, zero], want, "int8-direct", **window)

    def check(self, bundle, **run):
        results = bundle.run(self.graph.feed, **run)
        for got, (name, algorithm, want) in zip(results, self.expected, strict=True):
            assert bundle.algorithms[name] == algorithm, name
            assert_close(got, want, what=name)


def draw_gemms(seed):
    gemms = Int8Gemms(seed)
    rows, depth, columns = (gemms.pick(CHANNELS, 3) for _ in range(3))
    gemms.matmul([rows[0], depth[0]], [depth[0], columns[0]])
    gemms.matmul([rows[1], depth[1]], [depth[1], columns[1]], constant=(True, False, False))
    gemms.matmul([2, rows[2], depth[2]], [2, depth[2], columns[2]], (False, True, True))
    gemms.conv("int8-pointwise")
    gemms.conv("int8-direct")
    gemms.conv("int8-direct", gemms.pick([1, 3]), constant=(seed % 2 == 0, False, True))
    gemms.conv("int8-depthwise", constant=(True, seed % 2 == 0, True))
    gemms.conv("int8-grouped")
    return gemms
