add_executable(castnn-opt Main.cpp)
target_link_libraries(castnn-opt PRIVATE castnn_driver)
castnn_use_mlir_headers(castnn-opt)
