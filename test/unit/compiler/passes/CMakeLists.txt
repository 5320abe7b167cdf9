castnn_unit_test(castnn-passes-tests MLIR LINK castnn_passes castnn_import)
target_compile_definitions(castnn-passes-tests PRIVATE
                           CASTNN_PASS_MODELS="${PROJECT_SOURCE_DIR}/test/lit/compiler/passes")
