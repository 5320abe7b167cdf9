set(here ${CMAKE_CURRENT_SOURCE_DIR})
castnn_embed_files(${CMAKE_CURRENT_BINARY_DIR}/RunnerFiles.cpp runnerFiles
                   ${here}/execute/program/RunnerProgram.c ${here}/execute/program/wasi.mjs)
castnn_embed_files(${CMAKE_CURRENT_BINARY_DIR}/PageFiles.cpp pageFiles
                   ${here}/inspect/Page.html ${here}/inspect/KernelList.js
                   ${here}/inspect/Page.js)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(castnn ${sources} ${CMAKE_CURRENT_BINARY_DIR}/RunnerFiles.cpp
                      ${CMAKE_CURRENT_BINARY_DIR}/PageFiles.cpp)
target_link_libraries(castnn PRIVATE castnn_driver castnn_opencl_tune)
castnn_use_mlir_headers(castnn)
# Its loops must reach the machine's peak in every kind of build.
set_source_files_properties(bench/Roofline.cpp PROPERTIES
                            COMPILE_OPTIONS "-O2;-ffp-contract=fast" SKIP_PRECOMPILE_HEADERS ON)
install(TARGETS castnn COMPONENT compiler)
