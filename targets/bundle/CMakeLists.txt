file(GLOB_RECURSE runtime_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/runtime/*.h)
castnn_embed_files(${CMAKE_CURRENT_BINARY_DIR}/RuntimeFiles.cpp runtimeFiles ${runtime_headers})
castnn_library(castnn_bundle NO_MLIR FOLDERS . SOURCES ${CMAKE_CURRENT_BINARY_DIR}/RuntimeFiles.cpp LINK castnn_support)
