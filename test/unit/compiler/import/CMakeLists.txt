castnn_unit_test(castnn-import-tests MLIR LINK castnn_import)
# This file alone needs the path, and a new definition would keep it from the precompiled header.
set_source_files_properties(ManualTest.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
  COMPILE_DEFINITIONS OPERATOR_MANUAL="${PROJECT_SOURCE_DIR}/docs/operators.md")
