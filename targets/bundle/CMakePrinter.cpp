// Prints the bundle's CMakeLists.txt.
#include "targets/bundle/BundleFiles.h"
#include "targets/bundle/SourceText.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace castnn {

constexpr llvm::StringLiteral cmakePattern =
    R"cmake(# Use it with add_subdirectory() and target_link_libraries(app PRIVATE castnn::@name@).
# The library is static, unless BUILD_SHARED_LIBS is on.
cmake_minimum_required(VERSION 3.18)
project(@name@ LANGUAGES CXX)

add_library(@target@
  @sources@)
add_library(castnn::@name@ ALIAS @target@)
target_include_directories(@target@ PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>")
target_compile_features(@target@ PRIVATE cxx_std_17)
set_target_properties(@target@ PROPERTIES
  OUTPUT_NAME @name@
  CXX_VISIBILITY_PRESET hidden
  DEFINE_SYMBOL CASTNN_BUILD_DLL
  INTERPROCEDURAL_OPTIMIZATION OFF
  UNITY_BUILD OFF)

if(MSVC)
  # A debug build's run-time checks do not go with optimisation.
  target_compile_options(@target@ PRIVATE /fp:precise $<$<NOT:$<CONFIG:Debug>>:/O2>)
else()
  # Kernels are tuned for these flags, whatever the build type, and rely on IEEE arithmetic.
  target_compile_options(@target@ PRIVATE
    -O2 -fno-fast-math -ffp-contract=off -fno-math-errno -fno-exceptions -fno-rtti -fno-lto)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    target_compile_options(@target@ PRIVATE -fno-schedule-insns)
  elseif(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND WIN32)
    target_compile_options(@target@ PRIVATE -Wa,-muse-unaligned-vector-move)
  endif()
endif()

if(UNIX)
  set_target_properties(@target@ PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_link_libraries(@target@ PRIVATE m ${CMAKE_DL_LIBS})
  if(NOT ANDROID AND NOT APPLE)
    target_link_libraries(@target@ PRIVATE pthread)
  endif()
endif()
@weights@)cmake";

constexpr llvm::StringLiteral weightsPattern = R"cmake(
# External weights are looked for beside the program, and at last here.
string(HEX "${CMAKE_CURRENT_SOURCE_DIR}" folder)
string(REGEX REPLACE "(..)" "\\\\x\\1" folder "${folder}")
set_property(SOURCE @name@.cpp APPEND PROPERTY COMPILE_DEFINITIONS "CASTNN_BUILD_FOLDER=\"${folder}\"")
)cmake";

std::string printCMakeLists(const Bundle &bundle, llvm::ArrayRef<std::string> sources) {
  // CMake keeps some target names for itself, and reads others as keywords where they are linked.
  static constexpr llvm::StringLiteral reserved[] = {
      "all",        "clean",        "debug", "dl",      "general",   "help",       "install",
      "m",          "package",      "test",  "pthread", "optimized", "edit_cache", "package_source",
      "preinstall", "rebuild_cache"};
  const bool isReserved = llvm::is_contained(reserved, bundle.name);
  return fillIn(
      cmakePattern,
      {{"name", bundle.name},
       {"target", isReserved ? bundle.name + "_bundle" : bundle.name},
       {"sources", llvm::join(sources, "\n  ")},
       {"weights", bundle.weightBytes ? fillIn(weightsPattern, {{"name", bundle.name}}) : ""}});
}

} // namespace castnn
