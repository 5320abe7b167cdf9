castnn_unit_test(castnn-rewrite-tests MLIR LINK castnn_rewrite)
