"""Models in ONNX Runtime's NCHWc layout, whichever size of block the saving machine had."""

import numpy as np
import pytest
from onnx import helper

from cases.ort_tools import block_size
from harness import NATIVE, Graph, assert_outputs_close, castnn, reference, refusal
from harness.builds import quick

DOMAIN = "com.microsoft.nchwc"


class Plain(Graph):
    """Builds the original of what `Blocked` builds from the same calls."""

    def enter(self, x):
        return x

    def leave(self, x, _channels):
        return x

    def conv(self, x, weights, **attributes):
        return self.Conv(x, weights, **attributes)

    def add(self, x, y):
        return self.Add(x, y)

    def trained(self, *shape):
        """Weights whose channels differ in magnitude, the inputs' as well as the outputs'."""
        outputs, inputs = self.normal(shape[0], 1, 1, 1), self.normal(shape[1], 1, 1)
        return self.normal(*shape, scale=0.1) * np.exp((outputs + inputs) / 2)


class Blocked(Plain):
    def __init__(self, block):
        super().__init__()
        self.block = block

    def enter(self, x):
        return self.node("ReorderInput", x, domain=DOMAIN)

    def leave(self, x, channels):
        return self.node("ReorderOutput", x, domain=DOMAIN, channels=channels)

    def conv(self, x, weights, **attributes):
        inner = 1 if weights.shape[1] < self.block else self.block
        room = [(0, -weights.shape[0] % self.block), (0, -weights.shape[1] % inner), (0, 0), (0, 0)]
        padded = np.pad(weights, room)
        split = padded.reshape(-1, self.block, padded.shape[1] // inner, inner, *padded.shape[2:])
        stored = split.transpose(0, 2, 4, 5, 3, 1).reshape(padded.shape)
        return self.node("Conv", x, stored, domain=DOMAIN, **attributes)

    def add(self, x, y):
        blocks = np.array([0, -1, 0, 0, self.block])
        total = self.Add(self.Reshape(x, blocks), self.Reshape(y, blocks))
        return self.Reshape(total, np.array([0, -1, 0, 0]))


def padded_channels(g):
    x = g.conv(g.enter(g.input([2, 20, 5, 6])), g.normal(40, 20, 3, 3))
    g.output(g.leave(g.conv(g.Relu(x), g.normal(5, 40, 1, 1)), 5))


def broadcast(g):
    x = g.enter(g.input([2, 32, 3, 4]))
    x = g.add(x, g.conv(x, g.normal(32, 32, 3, 4)))
    g.output(g.leave(g.conv(x, g.normal(32, 1, 3, 3), group=32), 32))


def whole_blocks(g, weights):
    x = g.enter(g.input([1, 64, 3, 3]))
    for taps in (1, 3, 1, 1):
        x = g.conv(x, weights(64, 64, taps, taps))
    g.output(g.leave(x, 64))


def check(build, network, block):
    plain, blocked = Plain(), Blocked(block)
    network(plain)
    network(blocked)
    assert_outputs_close(build(blocked, quick(NATIVE)).run(blocked.feed), reference(plain))


@pytest.mark.parametrize("block", [8, 16])
@pytest.mark.parametrize("network", [padded_channels, broadcast])
def test_shapes_show_the_block(build, network, block):
    check(build, network, block)


def test_whole_blocks_are_read_as_onnx_runtime_reads_them_here(build, tmp_path):
    check(build, lambda g: whole_blocks(g, g.trained), block_size())
    for weights, has_note in [("trained", False), ("normal", True)]:
        g = Blocked(block_size())
        whole_blocks(g, getattr(g, weights))
        (tmp_path / "net.onnx").write_bytes(g.model().SerializeToString())
        notes = castnn("inspect", tmp_path / "net.onnx").stderr
        assert (f"blocks of {block_size()} channels" in notes) == has_note


def test_trained_weights_from_another_machine_are_refused(tmp_path):
    g = Blocked(24 - block_size())
    whole_blocks(g, g.trained)
    message = refusal(g, tmp_path / "net")
    assert f"seem to be in blocks of {g.block}" in message
    assert "ORT_ENABLE_EXTENDED" in message


def test_blocks_in_a_branch(build):
    plain, blocked, outer = Plain(), Blocked(8), Graph()
    padded_channels(plain)
    padded_channels(blocked)
    branch = helper.make_graph(blocked.nodes, "branch", [], blocked.outputs, blocked.weights)
    for name, value in blocked.feed.items():
        outer.input(value, name)
    condition = outer.input(np.array(True), "condition")
    outer.output(outer.If(condition, then_branch=branch, else_branch=branch))
    assert_outputs_close(build(outer, quick(NATIVE)).run(outer.feed), reference(plain))


@pytest.mark.parametrize(
    ("use", "cause"),
    [
        (lambda g, x: g.Softmax(x), "it would see the order"),
        (lambda g, x: g.leave(g.Add(x, g.normal(16, 1, 1)), 16), "it would see the order"),
        (lambda g, x: g.leave(g.Concat(x, x, axis=2), 16), "it would see the order"),
        (lambda g, x: g.Relu(x), "is stored in blocks"),
        (lambda g, x: g.leave(g.leave(x, 16), 16), "is not stored in blocks"),
        (lambda g, x: g.leave(x, 17), "'channels' is 17"),
    ],
)
def test_what_the_optimiser_never_writes_is_refused(tmp_path, use, cause):
    g = Blocked(16)
    g.output(use(g, g.enter(g.input([1, 16, 2, 2]))))
    assert cause in refusal(g, tmp_path / "net")
