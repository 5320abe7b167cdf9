castnn_unit_test(castnn-tuning-tests LINK castnn_tuning)
