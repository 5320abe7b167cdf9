castnn_unit_test(castnn-support-tests LINK castnn_support castnn_mlir)
