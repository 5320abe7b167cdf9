castnn_unit_test(castnn-runtime-tests LINK Threads::Threads)
