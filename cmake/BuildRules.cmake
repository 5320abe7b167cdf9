# Compiler flags, and the functions that declare castnn's libraries and programs.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# With no build type: assertions on, and the level that builds fastest without being slow to run.
if(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O1)
endif()
add_compile_options(-Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers
                    -ffunction-sections -fdata-sections)
add_link_options(-Wl,--gc-sections)
include_directories(${PROJECT_SOURCE_DIR})
include_directories(SYSTEM ${PROJECT_BINARY_DIR})

if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_compile_options("SHELL:-Xclang -fno-pch-timestamp")
  find_program(CASTNN_LLD NAMES ld.lld-22 ld.lld)
  if(CASTNN_LLD)
    add_link_options(--ld-path=${CASTNN_LLD})
  endif()
endif()

find_program(CASTNN_CCACHE ccache)
if(CASTNN_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER
      env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 CCACHE_DEPEND=1
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
      ${CASTNN_CCACHE})
endif()

# One precompiled header of MLIR serves every library.
file(CONFIGURE OUTPUT precompiled.cpp CONTENT "")
add_library(castnn_precompiled OBJECT ${PROJECT_BINARY_DIR}/precompiled.cpp)
target_link_libraries(castnn_precompiled PRIVATE castnn_mlir)
target_precompile_headers(castnn_precompiled PRIVATE
  <mlir/Dialect/Arith/IR/Arith.h> <mlir/Dialect/Func/IR/FuncOps.h> <mlir/Dialect/Math/IR/Math.h>
  <mlir/Dialect/MemRef/IR/MemRef.h> <mlir/Dialect/SCF/IR/SCF.h>
  <mlir/Dialect/Vector/IR/VectorOps.h> <mlir/IR/Builders.h> <mlir/IR/BuiltinOps.h>
  <mlir/IR/DialectImplementation.h> <mlir/IR/IRMapping.h> <mlir/IR/PatternMatch.h>
  <mlir/Pass/Pass.h> <mlir/Pass/PassManager.h> <llvm/ADT/TypeSwitch.h>
  <llvm/Support/FormatVariadic.h> <map> <numeric> <set>)

# castnn_library(NAME [NO_MLIR] [HOT] [FOLDERS dir...] [SOURCES file...] [LINK library...])
# A static library of every .cpp file in FOLDERS (by default, the current one). NO_MLIR is for code
# that uses LLVM's Support library at most; HOT is for code that loops over weights.
function(castnn_library name)
  cmake_parse_arguments(ARG "NO_MLIR;HOT" "" "FOLDERS;SOURCES;LINK" ${ARGN})
  if(NOT ARG_FOLDERS AND NOT ARG_SOURCES)
    set(ARG_FOLDERS .)
  endif()
  foreach(folder IN LISTS ARG_FOLDERS)
    cmake_path(ABSOLUTE_PATH folder NORMALIZE)
    file(GLOB found CONFIGURE_DEPENDS ${folder}/*.cpp)
    list(APPEND ARG_SOURCES ${found})
  endforeach()
  add_library(${name} STATIC ${ARG_SOURCES})
  target_link_libraries(${name} PUBLIC ${ARG_LINK} castnn_mlir)
  if(ARG_HOT AND NOT CMAKE_BUILD_TYPE)
    target_compile_options(${name} PRIVATE -O2)
  endif()
  if(NOT ARG_NO_MLIR)
    castnn_use_mlir_headers(${name})
  endif()
endfunction()

function(castnn_use_mlir_headers target)
  target_precompile_headers(${target} REUSE_FROM castnn_precompiled)
  add_dependencies(${target} castnn_dialect_headers)
endfunction()

# Adds each folder below this one that has a CMakeLists.txt.
function(castnn_add_subdirectories)
  file(GLOB lists CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/*/CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()

# castnn_embed_files(OUTPUT FUNCTION FILE...)
# Writes a source file that defines `llvm::ArrayRef<castnn::EmbeddedFile> castnn::FUNCTION()`.
function(castnn_embed_files output function)
  add_custom_command(OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=${output} -DFUNCTION=${function} "-DFILES=${ARGN}"
            -P ${PROJECT_SOURCE_DIR}/cmake/EmbedFiles.cmake
    DEPENDS ${ARGN} ${PROJECT_SOURCE_DIR}/cmake/EmbedFiles.cmake VERBATIM)
endfunction()
