add_executable(castnn-translate Main.cpp)
target_link_libraries(castnn-translate PRIVATE castnn_driver)
castnn_use_mlir_headers(castnn-translate)
