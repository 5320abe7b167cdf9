add_library(castnn_opencl_double SHARED double/Double.cpp)
set_target_properties(castnn_opencl_double PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
target_link_libraries(castnn_opencl_double PRIVATE ${CMAKE_DL_LIBS})

castnn_unit_test(castnn-opencl-tests LINK castnn_opencl_schedule castnn_opencl_host
                 castnn_opencl_double)
target_compile_definitions(castnn-opencl-tests PRIVATE
                           CASTNN_DOUBLE_PATH="$<TARGET_FILE:castnn_opencl_double>")
