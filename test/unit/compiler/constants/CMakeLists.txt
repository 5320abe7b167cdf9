castnn_unit_test(castnn-constants-tests MLIR LINK castnn_constants)
