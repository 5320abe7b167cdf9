add_executable(castnn-opt Main.cpp)
target_link_libraries(castnn-opt PRIVATE castnn_passes castnn_targets)
castnn_use_mlir_headers(castnn-opt)
