castnn_unit_test(castnn-shapes-tests LINK castnn_shapes)
