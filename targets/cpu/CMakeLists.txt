castnn_library(castnn_cpu_schedule NO_MLIR HOT FOLDERS isa schedule LINK castnn_shapes)

file(GLOB_RECURSE headers CONFIGURE_DEPENDS intrinsics/*.h)
castnn_embed_files(${CMAKE_CURRENT_BINARY_DIR}/CpuHeaders.cpp cpuHeaders ${headers})
castnn_library(castnn_target_cpu FOLDERS . select generate generate/amx
                                         generate/attention generate/conv generate/gemm
                                         generate/int8 generate/legalize generate/map generate/math
                                         generate/trees print
               SOURCES ${CMAKE_CURRENT_BINARY_DIR}/CpuHeaders.cpp
               LINK castnn_cpu_schedule castnn_target_common castnn_print castnn_tuning)
