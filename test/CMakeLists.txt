# The suites that CTest runs: GoogleTest programs in unit/, and lit tests in lit/.
# The end-to-end tests in e2e/ need Python packages, and are run by pytest; see tools/test.sh.
find_package(GTest REQUIRED)
find_program(CASTNN_LIT lit HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)

# castnn_unit_test(NAME [MLIR] [SOURCES file...] [LINK library...])
# The GoogleTest program build/bin/NAME, of every .cpp file in the current folder and SOURCES.
# MLIR is for tests that include MLIR's headers.
function(castnn_unit_test name)
  cmake_parse_arguments(ARG "MLIR" "" "SOURCES;LINK" ${ARGN})
  file(GLOB found CONFIGURE_DEPENDS *.cpp)
  add_executable(${name} ${found} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE ${ARG_LINK} GTest::gmock GTest::gtest_main)
  if(ARG_MLIR)
    target_link_libraries(${name} PRIVATE castnn_mlir)
    castnn_use_mlir_headers(${name})
  endif()
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES LABELS unit)
endfunction()

castnn_add_subdirectories()
