# The libFuzzer programs build/bin/castnn-fuzz-NAME, which fuzz.py runs. Only the code that each one
# tests is compiled again with sanitizers.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(STATUS "The fuzzers need Clang, and are left out")
  return()
endif()
option(CASTNN_FUZZ_OPERATORS "Also instrument the operators' importers, which takes minutes" OFF)

set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
add_compile_options(${sanitizers} -fsanitize=fuzzer-no-link -gline-tables-only)
add_link_options(${sanitizers} -fsanitize=fuzzer)
add_custom_target(fuzzers)

# LIBRARY_instrumented: objects that take the place of LIBRARY's own when both are linked.
function(castnn_instrument library)
  get_target_property(sources ${library} SOURCES)
  add_library(${library}_instrumented OBJECT ${sources})
  target_link_libraries(${library}_instrumented PUBLIC ${library})
endfunction()

function(castnn_fuzzer name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINK" ${ARGN})
  add_executable(castnn-fuzz-${name} ${ARG_SOURCES} SanitizerOptions.cpp)
  target_link_libraries(castnn-fuzz-${name} PRIVATE ${ARG_LINK})
  add_dependencies(fuzzers castnn-fuzz-${name})
endfunction()

castnn_instrument(castnn_onnx)
castnn_instrument(castnn_opencl_schedule)
castnn_instrument(castnn_tuning)
add_library(castnn_json_instrumented OBJECT ${PROJECT_SOURCE_DIR}/compiler/support/JsonFile.cpp)
target_link_libraries(castnn_json_instrumented PUBLIC castnn_mlir)
set(importer castnn_import)
if(CASTNN_FUZZ_OPERATORS)
  castnn_instrument(castnn_import)
  get_target_property(headers castnn_precompiled PRECOMPILE_HEADERS)
  target_precompile_headers(castnn_import_instrumented PRIVATE ${headers})
  set(importer castnn_import_instrumented)
endif()

castnn_fuzzer(model SOURCES ModelFuzzer.cpp ModelMutator.cpp
              LINK castnn_onnx_instrumented ${importer})
castnn_fuzzer(tensor SOURCES TensorFuzzer.cpp LINK castnn_onnx_instrumented)
castnn_fuzzer(profile SOURCES ProfileFuzzer.cpp
              LINK castnn_opencl_schedule_instrumented castnn_json_instrumented)
castnn_fuzzer(record SOURCES RecordFuzzer.cpp
              LINK castnn_tuning_instrumented castnn_json_instrumented)
castnn_fuzzer(weights SOURCES WeightsFuzzer.cpp LINK castnn_support)
