castnn_library(castnn_driver
               LINK castnn_import castnn_passes castnn_target_cpu castnn_target_opencl)
set_source_files_properties(Provenance.cpp PROPERTIES
                            COMPILE_DEFINITIONS CASTNN_VERSION="${PROJECT_VERSION}")
