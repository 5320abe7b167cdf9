castnn_library(castnn_evaluate LINK castnn_constants castnn_expand)

# The loops over lanes are vectorised, at a level that the precompiled header was not built for.
if(NOT CMAKE_BUILD_TYPE)
  set_source_files_properties(Batches.cpp LaneFunctions.cpp
                              PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
endif()
