castnn_unit_test(castnn-evaluate-tests MLIR LINK castnn_evaluate)
