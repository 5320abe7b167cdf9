castnn_library(castnn_opencl_host NO_MLIR LINK castnn_bundle castnn_opencl_schedule)
# The runtime's headers name each other as they do in a bundle, where all lie in one folder.
target_include_directories(castnn_opencl_host PUBLIC ${PROJECT_SOURCE_DIR}/runtime)
