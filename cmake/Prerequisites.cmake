# Finds what the build needs, and names all that is missing at once, before anything is compiled.
set(missing "")
set(packages "")
function(castnn_require found what)
  if(NOT found)
    set(missing "${missing}\n  ${what}" PARENT_SCOPE)
    set(packages ${packages} ${ARGN} PARENT_SCOPE)
  endif()
endfunction()

include(CheckLanguage)
check_language(CXX)
castnn_require("${CMAKE_CXX_COMPILER}" "a C++20 compiler" g++ clang-22 lld-22)
if(CMAKE_CXX_COMPILER)
  enable_language(C CXX)
else()
  unset(CMAKE_CXX_COMPILER CACHE) # so that the next attempt looks again
  set(CMAKE_LIBRARY_ARCHITECTURE ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
  set(CMAKE_FIND_LIBRARY_PREFIXES lib)
  set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
endif()

# MLIR's own package stops at the first of its parts that it lacks.
set(llvm_hints ${MLIR_DIR}/../../.. ${MLIR_ROOT} $ENV{MLIR_ROOT} /usr/lib/llvm-22)
find_file(MLIR_PACKAGE MLIRConfig.cmake HINTS ${MLIR_DIR} ${llvm_hints}
          PATH_SUFFIXES lib/cmake/mlir cmake/mlir ../lib/cmake/mlir ../lib64/cmake/mlir)
find_file(LLVM_PACKAGE LLVMConfig.cmake HINTS ${LLVM_DIR} ${llvm_hints}
          PATH_SUFFIXES lib/cmake/llvm cmake/llvm ../lib/cmake/llvm ../lib64/cmake/llvm)
find_program(MLIR_TABLEGEN mlir-tblgen HINTS ${llvm_hints} PATH_SUFFIXES bin)
find_library(PROTOBUF_ARCHIVE libprotobuf-lite.a)
find_library(ZLIB_ARCHIVE libz.a)
find_library(ZSTD_ARCHIVE libzstd.a)
castnn_require("${MLIR_PACKAGE}" "MLIR 22, with its static libraries" libmlir-22-dev)
castnn_require("${MLIR_TABLEGEN}" "mlir-tblgen" mlir-22-tools)
castnn_require("${LLVM_PACKAGE}" "LLVM 22, with its static libraries" llvm-22-dev llvm-22-tools)
castnn_require("${PROTOBUF_ARCHIVE}" "libprotobuf-lite.a" libprotobuf-dev)
castnn_require("${ZLIB_ARCHIVE}" "libz.a" zlib1g-dev)
castnn_require("${ZSTD_ARCHIVE}" "libzstd.a" libzstd-dev)

if(missing)
  list(JOIN packages " " packages)
  message(FATAL_ERROR "castnn cannot be built, since this machine lacks:${missing}\n"
                      "On Debian 12, install them with:\n  sudo apt-get install ${packages}\n"
                      "Elsewhere, install their equivalents, and name a folder of your own in "
                      "CMAKE_PREFIX_PATH. A wheel of castnn needs none of them.")
endif()
