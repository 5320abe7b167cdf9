castnn_unit_test(castnn-memory-tests LINK castnn_memory)
