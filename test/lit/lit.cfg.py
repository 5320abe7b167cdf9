"""lit's configuration. Run tests with `build/bin/castnn-lit test/lit/FOLDER_OR_FILE`."""

import os
from pathlib import Path

import lit.formats

if "build" not in lit_config.params:
    lit_config.fatal("run these tests through build/bin/castnn-lit")
build = Path(lit_config.params["build"])

config.name = "castnn"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".onnxtxt"]
config.excludes = ["Inputs"]
config.test_source_root = str(Path(__file__).parent)
config.test_exec_root = str(build / "test" / "lit")

# castnn, castnn-opt and castnn-translate; then FileCheck, not, count and split-file.
config.environment["PATH"] = os.pathsep.join(
    [str(build / "bin"), lit_config.params["llvm_tools"], config.environment["PATH"]]
)
