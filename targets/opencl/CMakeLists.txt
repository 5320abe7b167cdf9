castnn_add_subdirectories()

castnn_embed_files(${CMAKE_CURRENT_BINARY_DIR}/Prelude.cpp openclPrelude
                   ${CMAKE_CURRENT_SOURCE_DIR}/print/prelude.cl
                   ${CMAKE_CURRENT_SOURCE_DIR}/print/packs.cl
                   ${CMAKE_CURRENT_SOURCE_DIR}/print/warpgroups.cl)
castnn_library(castnn_target_opencl FOLDERS . select generate print
               SOURCES ${CMAKE_CURRENT_BINARY_DIR}/Prelude.cpp
               LINK castnn_target_common castnn_print castnn_opencl_host castnn_tuning)
