"""A small project that uses `castnn_add_model`."""

import shutil

import numpy as np
import onnx

from harness import Graph, call

PROJECT = """cmake_minimum_required(VERSION 3.21)
project(app CXX)
find_package(castnn 0.1 REQUIRED)
castnn_add_model(shift MODEL "my model.onnx" DIMS n=300 CONSTANTS gain=gain.npy)
add_executable(app app.cpp)
target_compile_features(app PRIVATE cxx_std_17)
target_compile_options(app PRIVATE -Wall -Wextra -Werror)
target_link_libraries(app PRIVATE shift)
"""
PROGRAM = r"""#include "shift.h"
#include <castnn.hpp>
#include <cstdio>
int main() {
  float x[300] = {}, y[300];
  CASTNN_SESSION(shift) first;
  auto session = std::move(first);
  session.call(shift_run, x, y);
  std::printf("%s %g ", shift_target(session.get()), y[0]);
  castnn_tensor inputs[] = {{x, sizeof x, CASTNN_FLOAT32, 1, {7}}};
  castnn_tensor outputs[] = {{y, sizeof y, 0, 0, {}}};
  try {
    session.run(inputs, outputs);
  } catch (const castnn::Error &error) {
    std::printf("%d", error.status() == CASTNN_SHAPE_MISMATCH && *error.what());
  }
}
"""


def write_model(folder, offset, gain):
    """Leaves alone the files whose contents stay the same."""
    g = Graph()
    shifted = g.Add(g.input([300], declared=["n"]), np.arange(300, dtype=np.float32) + offset)
    g.output(g.Mul(shifted, g.input([], "gain")))
    new = folder / "new"
    new.mkdir()
    onnx.save(
        g.model(), new / "my model.onnx", save_as_external_data=True, location="side file.bin"
    )
    np.save(new / "gain.npy", np.float32(gain))
    for file in new.iterdir():
        old = folder / file.name
        if not old.exists() or old.read_bytes() != file.read_bytes():
            file.rename(old)
    shutil.rmtree(new)


def configure(folder, prefix, *options):
    folder.mkdir()
    (folder / "CMakeLists.txt").write_text(PROJECT)
    (folder / "app.cpp").write_text(PROGRAM)
    write_model(folder, offset=1, gain=1)
    call("cmake", "-S", folder, "-B", folder / "out", f"-DCMAKE_PREFIX_PATH={prefix}", *options)
    return folder / "out"
