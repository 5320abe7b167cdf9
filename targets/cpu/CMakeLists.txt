set(folders . ../x86 ../arm ../generic)
list(TRANSFORM folders APPEND /castnn_*.h OUTPUT_VARIABLE patterns)
file(GLOB headers CONFIGURE_DEPENDS ${patterns})
castnn_embed_files(${CMAKE_CURRENT_BINARY_DIR}/CpuHeaders.cpp cpuHeaders ${headers})
castnn_library(castnn_target_cpu FOLDERS ${folders} SOURCES ${CMAKE_CURRENT_BINARY_DIR}/CpuHeaders.cpp
               LINK castnn_generate_cpu castnn_print castnn_tuning)
