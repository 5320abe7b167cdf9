"""Strings, labels and metadata in the C API and in the manifest."""

import onnx
import pytest

from cases.bundles import PROGRAMS, STRICT
from cases.strings import text_model
from harness import Target, call, compile_model

ALPHABET = "雪'\"\n" * 15000
BARE_ARM = Target(
    "generic",
    cxxflags=(STRICT, "-O0", "-DCASTNN_BARE_METAL"),
    cxx="arm-linux-gnueabihf-g++",
    cc=("arm-linux-gnueabihf-gcc", "-static"),
    emulator=("qemu-arm",),
)


@pytest.fixture
def model(tmp_path):
    nodes = r"""empty = Constant<value_string = "">()
        missing = Constant<value_string = "missing">()
        lacks = Equal(x, empty)
        y = Where(lacks, missing, x)
        hot = ai.onnx.ml.OneHotEncoder<cats_strings = ["cat", "dog"]>(x)
        zipped = ai.onnx.ml.ZipMap<classlabels_strings = ["cat", "*/\""]>(hot)
        by_name = Identity(zipped)
        by_number = ai.onnx.ml.ZipMap<classlabels_int64s = [0, 7]>(hot)"""
    proto = onnx.parser.parse_model(text_model("(string[3] x) => (y, by_name, by_number)", nodes))
    proto.graph.node[-1].attribute[0].ints[0] = -(2**63)
    proto.producer_name, proto.domain, proto.model_version = "maker */", "org.example", -(2**63)
    proto.doc_string = 'line\n"two" \\'
    properties = {"bytes": "a\0~??/\n#error", "alphabet": ALPHABET, "empty": "", "": "no key"}
    onnx.helper.set_model_props(proto, properties)
    path = tmp_path / "model.onnx"
    path.write_bytes(proto.SerializeToString().replace(b"\0~??", b"\0\xff??"))
    return path


@pytest.mark.parametrize(
    "platform", [Target("generic", cxxflags=(STRICT, "-O0")), BARE_ARM], ids=["host", "bare-32-bit"]
)
def test_from_c(model, platform, tmp_path):
    bundle = compile_model(model, tmp_path / "net", platform)
    flags = ["-std=c99", "-pedantic", *STRICT.split()]
    call(*platform.emulator, bundle.link(PROGRAMS / "strings.c", tmp_path / "app", *flags))

    manifest = bundle.manifest
    assert manifest["metadata"] == {
        "": "no key", "alphabet": ALPHABET, "bytes": "a\0\ufffd??/\n#error", "empty": "",
    }  # fmt: skip
    assert manifest["model"] == {
        "producer_name": "maker */",
        "graph_name": "g",
        "graph_description": "",
        "description": 'line\n"two" \\',
        "domain": "org.example",
        "version": -(2**63),
    }
    labels = [output.get("labels") for output in manifest["outputs"]]
    assert labels == [None, ["cat", '*/"'], [-(2**63), 7]]


def test_a_model_without_strings_has_no_code_for_them(tmp_path):
    header = ', producer_name: "p", model_version: 3, metadata_props: ["k": "v"]'
    nodes = 'y = Neg(x)  z = ai.onnx.ml.ZipMap<classlabels_strings = ["a", "b"]>(y)'
    model = text_model("(float[1, 2] x) => (y, z)", nodes, header)
    manifest = compile_model(model, tmp_path / "net", Target("generic"), "--emit=source").manifest
    assert not [file for file in manifest["files"] if "string" in file or "dictionary" in file]
    assert manifest["weight_bytes"] == 0
    assert (manifest["metadata"], manifest["model"]["version"]) == ({"k": "v"}, 3)
    assert ["labels" in output for output in manifest["outputs"]] == [False, True]


def test_strings_cannot_be_in_a_device_buffer(tmp_path):
    model = text_model("(string[2] x) => (y)", "y = Identity(x)")
    bundle = compile_model(model, tmp_path / "net", Target("opencl", cxxflags=("-O0",)))
    (source := tmp_path / "app.c").write_text("""#include "expect.h"
        int main(void) {
          assert(net_create(NULL, &session) == CASTNN_OK);
          FAILS(net_run_opencl(session, NULL, 0, NULL, 0), CASTNN_INVALID_ARGUMENT, "host memory");
          net_destroy(session);
        }""")
    call(bundle.link(source, tmp_path / "app", "-I", PROGRAMS))
