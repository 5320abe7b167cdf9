file(GLOB_RECURSE runtime_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/runtime/castnn_*)
castnn_embed_files(${CMAKE_CURRENT_BINARY_DIR}/RuntimeFiles.cpp runtimeFiles ${runtime_files})
castnn_library(castnn_bundle NO_MLIR FOLDERS . SOURCES ${CMAKE_CURRENT_BINARY_DIR}/RuntimeFiles.cpp LINK castnn_support)
