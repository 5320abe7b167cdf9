cmake_minimum_required(VERSION 3.25)

# Clang builds MLIR's headers about twice as fast as GCC, so it is the default where installed.
# A wheel build always sets CXX, to the compiler that built Python.
if(NOT CMAKE_CXX_COMPILER AND (SKBUILD OR NOT DEFINED ENV{CXX}))
  find_program(CASTNN_CLANGXX clang++-22)
  find_program(CASTNN_CLANG clang-22)
  if(CASTNN_CLANGXX AND CASTNN_CLANG)
    set(CMAKE_CXX_COMPILER ${CASTNN_CLANGXX})
    set(CMAKE_C_COMPILER ${CASTNN_CLANG})
  endif()
endif()

project(castnn VERSION 0.2.0 LANGUAGES NONE)

option(CASTNN_BUILD_TESTS "Build the unit tests and configure the lit suite" ON)
set(CASTNN_MANYLINUX_ZIG "" CACHE FILEPATH "Zig, to link the programs for glibc 2.28 with")

include(cmake/Prerequisites.cmake)
include(cmake/Dependencies.cmake)
include(cmake/BuildRules.cmake)
if(CASTNN_MANYLINUX_ZIG)
  include(package/manylinux/Link.cmake)
endif()

add_subdirectory(dialects)
add_subdirectory(compiler)
add_subdirectory(targets)
add_subdirectory(driver)
add_subdirectory(tools)
add_subdirectory(package)
if(CASTNN_BUILD_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()
