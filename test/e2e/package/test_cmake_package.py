"""The CMake package and the C++ wrapper."""

import re

import onnx
import pytest

from cases.cmake_project import PROJECT, configure, write_model
from cases.tiny_decoder import decoder, encoder, expected_logits
from harness import CASTNN, Graph, call

BUILD = CASTNN.parents[1]

RANGED_PROGRAM = r"""#include "shift.h"
#include <castnn.hpp>
#include <cstdio>
int main() {
  float x[20] = {1, 2, 3, 4, 5, 6};
  CASTNN_SESSION(shift) session;
  castnn::Outputs y;
  for (int64_t rows : {2, 3, 1, 10}) {
    castnn_tensor inputs[] = {{x, sizeof x, CASTNN_FLOAT32, 2, {rows, 2}},
                              {x, sizeof x, CASTNN_FLOAT32, 1, {rows}}};
    const void *before = y.size() ? y[0].data : nullptr;
    try {
      session.run(inputs, y);
      std::printf("%d x %d: %zu bytes, last %g, %zu others, %s memory\n", int(y[0].dims[0]),
                  int(y[0].dims[1]), y[0].bytes, y.elements<float>(0)[y.count(0) - 1], y.count(1),
                  y[0].data == before ? "same" : "new");
    } catch (const castnn::Error &error) {
      std::printf("status %d, %zu outputs\n", int(error.status()), y.size());
    }
  }
}
"""
DECODER_PROGRAM = r"""#include "shift.h"
#include <cstdio>
int main() {
  int64_t ids[] = {4, 9};
  float logits[50];
  castnn_tensor input = {ids, sizeof ids, CASTNN_INT64, 2, {1, 2}};
  castnn_tensor output = {logits, sizeof logits, 0, 0, {}};
  shift_session *session;
  if (shift_create(nullptr, &session) || shift_decoder_run_tensors(session, &input, 1, &output, 1))
    return 1;
  std::printf("%d %g", int(shift_encoder_info()->output_count), logits[0]);
  shift_destroy(session);
}
"""


def test_installed_package_recompiles_when_any_file_changes(tmp_path):
    call("cmake", "--install", BUILD, "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved prefix")
    out = configure(tmp_path / "my app", prefix, "-GNinja")
    for offset, gain in [(1, 1), (2, 1), (2, 5)]:
        write_model(out.parent, offset, gain)
        call("cmake", "--build", out)
        assert call(out / "app").stdout.split()[1:] == [str(offset * gain), "1"]
    assert "no work to do" in call("cmake", "--build", out).stdout


def test_external_weights_follow_the_model_to_the_program(tmp_path):
    flags = "-DCMAKE_CXX_FLAGS=-g -DCASTNN_EXTERNAL_WEIGHTS"
    layout = ["-GNinja Multi-Config", "-DCMAKE_RUNTIME_OUTPUT_DIRECTORY=bin"]
    out = configure(tmp_path / "app", BUILD, flags, *layout)
    for offset in (1, 2):
        write_model(out.parent, offset, 1)
        call("cmake", "--build", out, "--config", "Release")
        assert call(out / "bin/Release/app").stdout.split()[1] == str(offset)
    assert tmp_path.name.encode() not in (out / "shift.castnn/libshift.a").read_bytes()


def test_a_model_with_ranges_gets_outputs_of_their_real_sizes(tmp_path):
    g = Graph()
    x = g.input([2, 4], "x", declared=["rows", None])
    g.output(g.Concat(x, g.Neg(x), axis=0), g.Abs(g.input([3], "other", declared=["n"])))
    onnx.save(g.model(), tmp_path / "my model.onnx")
    ranges = "SHAPES x=[1..9, 2..64/2] other=(0..5,) DIMS n=0..5 TARGET Generic CXXFLAGS -O0"
    (tmp_path / "CMakeLists.txt").write_text(re.sub("DIMS.*npy", ranges, PROJECT))
    (tmp_path / "app.cpp").write_text(RANGED_PROGRAM)
    call("cmake", "-S", tmp_path, "-B", tmp_path / "out", "-GNinja", f"-DCMAKE_PREFIX_PATH={BUILD}")
    call("cmake", "--build", tmp_path / "out")
    assert call(tmp_path / "out/app").stdout.splitlines() == [
        "4 x 2: 32 bytes, last -4, 2 others, new memory",
        "6 x 2: 48 bytes, last -6, 3 others, new memory",
        "2 x 2: 16 bytes, last -2, 1 others, same memory",
        "status 5, 0 outputs",
    ]


def test_several_models_and_a_decoder(tmp_path):
    onnx.save(encoder().model(), tmp_path / "my encoder.onnx")
    onnx.save(decoder().model(), tmp_path / "a=b.onnx")
    arguments = 'MODELS "encoder=my encoder.onnx" decoder=a=b.onnx KV_CACHE 4 LAST_TOKEN '
    arguments += "DIMS frames=3 OUTPUTS heard TARGET generic CXXFLAGS -O0"
    (tmp_path / "CMakeLists.txt").write_text(re.sub("MODEL.*npy", arguments, PROJECT))
    (tmp_path / "app.cpp").write_text(DECODER_PROGRAM)
    call("cmake", "-S", tmp_path, "-B", tmp_path / "out", "-GNinja", f"-DCMAKE_PREFIX_PATH={BUILD}")
    call("cmake", "--build", tmp_path / "out")
    printed = list(map(float, call(tmp_path / "out/app").stdout.split()))
    assert printed == pytest.approx([1, expected_logits(decoder(), [4, 9])[0, 1, 0]], 1e-4)


@pytest.mark.parametrize(
    ("processor", "compiler", "emulator", "chosen"),
    [
        ("aarch64", "aarch64-linux-gnu-g++", "qemu-aarch64", "arm-neon"),
        ("armv7l", "arm-linux-gnueabihf-g++", "qemu-arm", "arm-neon32"),
        ("arm", "arm-linux-gnueabihf-g++;-march=armv6+fp;-marm", "qemu-arm", "arm-neon32"),
    ],
    ids=["aarch64", "armv7", "as Raspberry Pi OS"],
)
def test_cross_build(tmp_path, processor, compiler, emulator, chosen):
    """The compiler is several arguments, as it is with a launcher such as ccache."""
    system = ["-DCMAKE_SYSTEM_NAME=Linux", f"-DCMAKE_SYSTEM_PROCESSOR={processor}"]
    tools = [f"-DCMAKE_CXX_COMPILER=env;{compiler}", "-DCMAKE_EXE_LINKER_FLAGS=-static"]
    out = configure(tmp_path / "app", BUILD, *system, *tools)
    call("cmake", "--build", out)
    assert call(emulator, out / "app").stdout == f"{chosen} 1 1"
