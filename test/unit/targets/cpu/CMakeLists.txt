castnn_unit_test(castnn-cpu-tests LINK castnn_cpu_schedule)
