"""Every convolution algorithm, on every target, on seeded random shapes, against float64."""

from dataclasses import dataclass

import numpy as np

from harness import Graph, assert_close

# Winograd's transforms cost accuracy, the larger tile more.
TOLERANCES = {
    "plain": 1e-5,
    "direct": 1e-5,
    "pointwise": 1e-5,
    "depthwise": 1e-5,
    "grouped": 1e-5,
    "dot": 1e-5,
    "winograd-f2x3": 2e-5,
    "winograd-f4x3": 1e-4,
    "winograd-f6x3": 2e-4,
    "winograd-f2x5": 1e-4,
    "winograd-f4x5": 2e-4,
}
FAMILIES = {"direct": ["direct", "pointwise", "depthwise", "grouped", "dot"]}
OPENCL_ALGORITHMS = ["plain", "direct", "depthwise", "winograd-f2x3", "winograd-f4x3"]
# Below, at and above each vector width, and primes.
CHANNELS = [1, 2, 3, 4, 7, 8, 13, 16, 17, 24, 32, 37, 64, 70]
LARGEST_SIDE = {1: 70, 2: 21, 3: 7}


@dataclass
class Convolution:
    batch: int
    groups: int
    inputs_per_group: int
    outputs_per_group: int
    sides: list[int]
    kernel: list[int]
    strides: list[int]
    dilations: list[int]
    pads: list[int]
    has_bias: bool
    constant_weights: bool


def draw(random, algorithm, rank, constant_weights):
    """A convolution of the kind that `algorithm` is for."""

    def pick(choices, count=None):
        return random.choice(choices, count).tolist()

    groups = pick([1, 1, 1, 2, 3])
    inputs, outputs = pick(CHANNELS if groups == 1 else CHANNELS[:9], 2)
    kernel = pick([1, 2, 3, 3, 5, 7] if rank < 3 else [1, 2, 3], rank)
    strides, dilations = pick([1, 1, 2, 3], rank), pick([1, 1, 1, 2, 3], rank)
    pads = pick([0, 1, 1, 2, 3], 2 * rank)
    ones = [1] * rank
    if algorithm == "pointwise":
        groups, kernel, strides, dilations, pads = 1, ones, ones, ones, [0] * 2 * rank
    elif algorithm == "depthwise":
        groups, inputs, outputs = pick(CHANNELS[1:]), 1, 1
    elif algorithm == "grouped":
        groups = pick([2, 3, 5, 9, 16])
        inputs, outputs = pick([(1, 2), (1, 4), (2, 1), (2, 2), (3, 2), (4, 4), (8, 4), (5, 16)])
    elif algorithm == "dot":
        groups, inputs, outputs = 1, pick(CHANNELS[4:]), pick([1, 2, 3])
    elif algorithm.startswith("winograd"):
        groups, kernel, strides, dilations = 1, [int(algorithm[-1])] * rank, ones, ones

    sides = []
    for axis in range(rank):
        window = (kernel[axis] - 1) * dilations[axis] + 1
        drawn = int(random.integers(1, LARGEST_SIDE[rank] + 1))
        sides.append(max(drawn, window - pads[axis] - pads[rank + axis]))
    shape = (pick([1, 1, 2, 3]), groups, inputs, outputs, sides, kernel, strides, dilations, pads)
    return Convolution(*shape, pick([True, False]), constant_weights)


def reaches_selection(conv):
    """False if a pass first trims taps that meet only padding, or makes one window a matmul."""
    rank, positions = len(conv.sides), 1
    for axis, side in enumerate(conv.sides):
        reach = (conv.kernel[axis] - 1) * conv.dilations[axis]
        starts = range(-conv.pads[axis], side + conv.pads[rank + axis] - reach, conv.strides[axis])
        positions *= len(starts)
        if not all(any(0 <= start + tap < side for start in starts) for tap in (0, reach)):
            return False
    return positions > 1


def suits(conv, algorithm):
    """Winograd's check of its patches needs an input pixel under every window."""
    is_all_padding = max(conv.pads) >= min(conv.kernel)
    return reaches_selection(conv) and not (algorithm.startswith("winograd") and is_all_padding)


def convolve(conv, image, weights, bias):
    rank = len(conv.sides)
    padding = [(0, 0), (0, 0), *zip(conv.pads[:rank], conv.pads[rank:], strict=True)]
    image = np.pad(image.astype(np.float64), padding)
    image = image.reshape(conv.batch, conv.groups, conv.inputs_per_group, *image.shape[2:])
    weights = weights.reshape(conv.groups, conv.outputs_per_group, *weights.shape[1:])
    reach = (np.array(conv.kernel) - 1) * conv.dilations
    result = 0
    for tap in np.ndindex(*conv.kernel):
        starts = np.array(tap) * conv.dilations
        under_tap = map(slice, starts, image.shape[3:] - reach + starts, conv.strides)
        result += np.einsum("ngi...,goi->ngo...", image[..., *under_tap], weights[..., *tap])
    result = result.reshape(conv.batch, -1, *result.shape[3:])
    return result if bias is None else result + bias.reshape(-1, *[1] * rank)


def add_to_graph(graph, conv, name):
    """Adds `conv`, with an input and an output of its own, and gives the right result."""
    outputs = conv.groups * conv.outputs_per_group
    image = graph.normal(conv.batch, conv.groups * conv.inputs_per_group, *conv.sides)
    weights = graph.normal(outputs, conv.inputs_per_group, *conv.kernel)
    bias = graph.normal(outputs) if conv.has_bias else None
    parameter = graph.weight if conv.constant_weights else graph.input
    operands = [graph.input(image), *(parameter(v) for v in (weights, bias) if v is not None)]
    window = {"strides": conv.strides, "dilations": conv.dilations, "pads": conv.pads}
    graph.output(graph.Conv(*operands, name=name, group=conv.groups, **window))
    return convolve(conv, image, weights, bias)


def check_one_model(build, target, algorithm, seed):
    graph = Graph(seed=seed)
    # Rank, and whether the weights are constant. Every algorithm must take the first kind; the
    # others may go to another algorithm, and must be right all the same.
    kinds = [(2, True), (2, True), (1 + seed % 3, False), (1 + seed % 2 * 2, True)]
    convs = {f"conv{k}": draw(graph.random, algorithm, *kind) for k, kind in enumerate(kinds)}
    while not suits(convs["conv0"], algorithm):
        convs["conv0"] = draw(graph.random, algorithm, *kinds[0])
    wanted = [add_to_graph(graph, conv, name) for name, conv in convs.items()]

    bundle = build(graph, target, "--conv-algorithm", algorithm)
    for name, got, want in zip(convs, bundle.run(graph.feed), wanted, strict=True):
        what = f"seed {seed}: {convs[name]} by {bundle.algorithms.get(name)}"
        assert_close(got, want, TOLERANCES[algorithm], what)
        conv = convs[name]
        if len(conv.sides) == 2 and conv.constant_weights and suits(conv, algorithm):
            assert bundle.algorithms[name] in FAMILIES.get(algorithm, [algorithm]), what


def test_random_convolutions(build, target, full):
    for algorithm in OPENCL_ALGORITHMS if target.name == "opencl" else TOLERANCES:
        # Each target gets shapes of its own, which widens the default run at no cost.
        first = sum(map(ord, target.name + algorithm)) * 101
        for seed in range(first, first + (30 if full else 1)):
            check_one_model(build, target, algorithm, seed)
