castnn_library(castnn_evaluate LINK castnn_constants castnn_expand)

# The loops over lanes are vectorised, at a level that the precompiled header was not built for.
if(NOT CMAKE_BUILD_TYPE)
  set_source_files_properties(Batches.cpp Contraction.cpp LaneFunctions.cpp
                              PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
endif()
# A reference has the same bits on hosts with and without fused multiply-adds.
set_property(SOURCE Contraction.cpp APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=off)
