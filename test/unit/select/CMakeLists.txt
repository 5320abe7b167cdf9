castnn_unit_test(castnn-select-tests LINK castnn_select castnn_mlir)
