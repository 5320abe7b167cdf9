"""What ONNX Runtime's optimisers and quantisers write: its results, and the kernels that it gets.

A recipe is a network, and the tools that it goes through in turn.
"""

import json
from collections import Counter

import numpy as np
import onnx
import pytest

from cases import exported
from cases.ort_tools import TOOLS
from harness import NATIVE, assert_outputs_close, castnn
from harness.builds import quick
from harness.compare import reference_session

WRITES = {
    "cnn extended": "FusedConv FusedGemm QuickGelu",
    "cnn all": "FusedGemm",  # and on x86 the blocked operators
    "cnn qdq_channels all": "NhwcMaxPool QLinearConv QLinearAdd QLinearAveragePool QGemm",
    "bert extended": "FusedMatMul BiasGelu SkipLayerNormalization",
    "bert fuse_bert dynamic_channels": "QAttention QEmbedLayerNormalization",
    "bert nf4": "MatMulBnb4",
    "unet fuse_unet": "NhwcConv GroupNorm SkipGroupNorm BiasSplitGelu BiasAdd",
    "rnn dynamic": "DynamicQuantizeLSTM",
}
"""The `com.microsoft` operators that a recipe is there for."""

LEVELS = ["basic", "extended", "layout", "all"]
FUSIONS = ["fuse_bert", "fuse_unet"]
WEIGHT_QUANTIZERS = ["nbits", "nbits_qdq", "fp4", "nf4"]
STATIC_QUANTIZERS = ["qdq", "qdq_channels", "qoperator"]
INT8_QUANTIZERS = ["dynamic", "dynamic_channels", "dynamic_unsigned", *STATIC_QUANTIZERS]
NETWORKS = ["cnn", "bert", "unet", "rnn"]
QUANTIZED = [
    *(f"{network} {tool}" for network in NETWORKS for tool in [*INT8_QUANTIZERS, "qdq16"]),
    *(f"bert {tool}" for tool in WEIGHT_QUANTIZERS),
    *(f"bert fuse_bert {tool}" for tool in ["dynamic", "qoperator"]),
]
MORE = [
    *(f"{network} {level}" for network in NETWORKS for level in LEVELS),
    *QUANTIZED,
    *(f"{recipe} all" for recipe in QUANTIZED),
    "bert fuse_bert",
]


def recipes(usual):
    """All of them, of which the default run takes `usual`."""
    others = [recipe for recipe in dict.fromkeys([*WRITES, *MORE]) if recipe not in usual]
    return [*usual, *(pytest.param(recipe, marks=pytest.mark.full) for recipe in others)]


def stages_of(recipe, folder):
    """The network, and its file before the first tool and after each."""
    name, *tools = recipe.split()
    network = getattr(exported, name)()
    paths = [folder / f"stage{number}.onnx" for number in range(len(tools) + 1)]
    onnx.save(onnx.shape_inference.infer_shapes(network.model()), paths[0])
    for tool, source, path in zip(tools, paths, paths[1:], strict=False):
        path.write_bytes(source.read_bytes())
        TOOLS[tool](path, network.feed)
    written = {n.op_type for n in onnx.load(paths[-1]).graph.node if n.domain == "com.microsoft"}
    assert written >= set(WRITES.get(recipe, "").split())
    return network, paths


def distance(outputs, others):
    return np.linalg.norm([np.linalg.norm(a - b) for a, b in zip(outputs, others, strict=True)])


@pytest.mark.parametrize(
    "recipe", recipes(["cnn all", "bert fuse_bert dynamic_channels", "unet fuse_unet"])
)
def test_results_at_all_sizes(build, tmp_path, recipe):
    network, paths = stages_of(recipe, tmp_path)
    bundle = build(paths[-1], quick(NATIVE), *network.options)
    feeds = [network.feed_at(**sizes) for sizes in network.sizes_to_try(between=1)]

    def outputs_of(path):
        session = reference_session(path)
        return [y for feed in feeds for y in session.run(None, feed)]

    ours, original = [y for feed in feeds for y in bundle.run(feed)], outputs_of(paths[0])
    tools = set(recipe.split()[1:])
    if tools <= {*LEVELS, *FUSIONS}:  # some of these have no kernel on ONNX Runtime's CPU
        assert_outputs_close(ours, original, 1e-4)
        return
    theirs = outputs_of(paths[-1])
    if tools <= {*WEIGHT_QUANTIZERS}:
        assert_outputs_close(ours, theirs, 1e-4)
    # A value near a tie may round either way, so the yardstick is the error of quantising.
    assert distance(ours, original) <= 1.25 * distance(theirs, original)
    assert distance(ours, theirs) <= distance(theirs, original)


def fast_algorithms(path, *options):
    report = json.loads(castnn("inspect", path, "--json", "--target=x86-avx2", *options).stdout)
    names = [name for kernel in report["kernels"] for name in kernel["algorithm"].split("+")]
    return Counter(name for name in names if name != "plain")


@pytest.mark.parametrize("recipe", recipes(WRITES))
def test_the_last_tool_costs_no_fast_kernel(tmp_path, recipe):
    network, paths = stages_of(recipe, tmp_path)
    tool = recipe.split()[-1]
    fixed = [f"--dim={name}={sizes[-1]}" for name, sizes in network.ranges.items()]
    operators = {node.op_type for node in onnx.load(paths[-1]).graph.node}
    in_float = {"attention", "rows", "window"}
    if operators & {"Attention", "GRU"}:  # the quantiser has left their GEMMs as they were
        in_float.add("tiled")
    for options in (fixed, network.options):
        before, after = (fast_algorithms(path, *options) for path in paths[-2:])
        if tool in INT8_QUANTIZERS:
            assert after["int8-tiled"] > 0, options
            assert {name for name in after if not name.startswith("int8-")} <= in_float, options
        elif tool != "qdq16":
            assert not before - after, options
        else:  # rounding rules out Winograd, and cuts an attention into its three steps
            assert after.total() >= before.total(), options
