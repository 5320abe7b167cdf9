// Prints the bundle's CMakeLists.txt.
#include "targets/bundle/BundleFiles.h"
#include "targets/bundle/SourceText.h"
#include "targets/bundle/WasmModules.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace castnn {

constexpr llvm::StringLiteral cmakePattern =
    R"cmake(# Use it with add_subdirectory() and target_link_libraries(app PRIVATE castnn::@name@).
# The library is static, unless BUILD_SHARED_LIBS is on.
cmake_minimum_required(VERSION 3.18)
project(@name@ LANGUAGES CXX)

set(sources
  @sources@)
add_library(@target@ ${sources})
add_library(castnn::@name@ ALIAS @target@)
target_include_directories(@target@ PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>")
target_compile_features(@target@ PRIVATE cxx_std_17)
set_target_properties(@target@ PROPERTIES
  OUTPUT_NAME @name@
  CXX_VISIBILITY_PRESET hidden
  DEFINE_SYMBOL CASTNN_BUILD_DLL
  INTERPROCEDURAL_OPTIMIZATION OFF
  UNITY_BUILD OFF)

# Kernels are tuned for these flags, whatever the build type. They rely on IEEE arithmetic, and only
# they may use more than the baseline's instructions: the rest runs before the CPU is checked.
if(MSVC)
  # A debug build's run-time checks do not go with optimisation.
  set(flags /fp:precise $<$<NOT:$<CONFIG:Debug>>:/O2>)
  if(CMAKE_CXX_COMPILER_ARCHITECTURE_ID STREQUAL "x64")
    set(baseline /arch:SSE2)
    if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
      set(baseline @x86Baseline@)
      list(TRANSFORM baseline PREPEND /clang:)
    endif()
    list(APPEND flags ${baseline})
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    list(APPEND flags -Wno-unknown-warning-option -Wno-overriding-option
      -Wno-overriding-complex-range)
  endif()
else()
  set(flags -std=c++17 -O2 -ffp-contract=off -fno-fast-math -fno-math-errno -fno-exceptions
    -fno-rtti -fno-lto)
  include(CheckCXXSymbolExists)
  set(CMAKE_REQUIRED_FLAGS -w)
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  check_cxx_symbol_exists(__x86_64__ "" CASTNN_FOR_X86_64)
  check_cxx_symbol_exists(__aarch64__ "" CASTNN_FOR_AARCH64)
  check_cxx_symbol_exists(__arm__ "" CASTNN_FOR_ARM32)
  if(CASTNN_FOR_X86_64)
    list(APPEND flags -mtune=generic @x86Baseline@)
  elseif(CASTNN_FOR_AARCH64 AND CMAKE_SYSTEM_NAME MATCHES "Linux|Android")
    list(APPEND flags @aarch64Baseline@)
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    list(APPEND flags -fno-single-precision-constant)
    if(CASTNN_FOR_AARCH64 OR CASTNN_FOR_ARM32)
      list(APPEND flags -fno-schedule-insns)
    elseif(WIN32)
      list(APPEND flags -Wa,-muse-unaligned-vector-move)
    endif()
  else()
    list(APPEND flags -Wno-unknown-warning-option -Wno-overriding-option)
    if(CASTNN_FOR_ARM32)
      list(APPEND flags -fno-slp-vectorize)
    endif()
  endif()
  # With fast math the linker adds code that changes the mode of whichever program loads it.
  target_link_options(@target@ PRIVATE
    "SHELL:-O2 -ffp-contract=off -fno-fast-math -fno-unsafe-math-optimizations -w")
endif()
# A source's options follow all of the project's, and CMake drops none of them as a repeat.
set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS ${flags})
@vectorFlags@
if(UNIX)
  set_target_properties(@target@ PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_link_libraries(@target@ PRIVATE m ${CMAKE_DL_LIBS})
  if(NOT ANDROID AND NOT APPLE)
    target_link_libraries(@target@ PRIVATE pthread)
  endif()
endif()
@weights@)cmake";

constexpr llvm::StringLiteral vectorFlagsPattern = R"cmake(
# The kernels of @target@ alone get its vector unit, where the project's flags leave that out.
include(CheckCXXSourceCompiles)
set(CMAKE_REQUIRED_INCLUDES "${CMAKE_CURRENT_SOURCE_DIR}")
check_cxx_source_compiles("#include <castnn_config.h>
  #if !defined(@runtimeMacro@) || defined(@vectorMacro@)
  #error
  #endif" CASTNN_LACKS@vectorMacro@)
if(CASTNN_LACKS@vectorMacro@)
  set_property(SOURCE @sources@ APPEND PROPERTY COMPILE_OPTIONS @flags@)
endif()
)cmake";

constexpr llvm::StringLiteral weightsPattern = R"cmake(
# External weights go beside a shared library, or else to where the parent project's programs go.
set(weights "${CMAKE_CURRENT_SOURCE_DIR}/@file@")
set_property(TARGET @target@ PROPERTY CASTNN_WEIGHTS "${weights}")
if(@external@)
  get_directory_property(parent PARENT_DIRECTORY)
  get_property(several_configs GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  if(BUILD_SHARED_LIBS OR NOT parent)
    set(folder "$<TARGET_FILE_DIR:@target@>")
  else()
    get_directory_property(folder DIRECTORY "${parent}" BINARY_DIR)
    if(CMAKE_RUNTIME_OUTPUT_DIRECTORY)
      get_filename_component(folder "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}" ABSOLUTE BASE_DIR "${folder}")
    endif()
    if(several_configs AND NOT folder MATCHES "[$]<")
      string(APPEND folder "/$<CONFIG>")
    endif()
  endif()
  add_custom_command(TARGET @target@ POST_BUILD
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${weights}" "${folder}/@file@" VERBATIM)
endif()
)cmake";

/// Those that are compiled, and with an architecture only its kernels.
static std::string listSources(llvm::ArrayRef<SourceFile> files,
                               const Architecture *architecture = nullptr) {
  std::vector<llvm::StringRef> paths;
  for (const SourceFile &file : files)
    if (isCompiled(file) && (!architecture || file.architecture == architecture))
      paths.push_back(file.path);
  return llvm::join(paths, "\n  ");
}

static std::string printVectorFlags(const Bundle &bundle, llvm::ArrayRef<SourceFile> files) {
  std::string text;
  for (const BundleTarget &target : bundle.targets)
    if (const Architecture *its = target.architecture(); its && !its->vectorFlags.empty())
      text += fillIn(vectorFlagsPattern, {{"target", target.name.str()},
                                          {"runtimeMacro", its->runtimeMacro.str()},
                                          {"vectorMacro", its->vectorMacro.str()},
                                          {"sources", listSources(files, its)},
                                          {"flags", its->vectorFlags.str()}});
  if (bundle.hasRelaxedSimd())
    text += fillIn(
        "set_property(SOURCE @sources@ APPEND PROPERTY COMPILE_OPTIONS @flags@)\n",
        {{"sources", listSources(files, &wasmArchitecture)}, {"flags", wasmKernelFlags.str()}});
  return text;
}

std::string printCMakeLists(const Bundle &bundle, llvm::ArrayRef<SourceFile> files) {
  // CMake keeps some target names for itself, and reads others as keywords where they are linked.
  static constexpr llvm::StringLiteral reserved[] = {
      "all",        "clean",        "debug", "dl",      "general",   "help",       "install",
      "m",          "package",      "test",  "pthread", "optimized", "edit_cache", "package_source",
      "preinstall", "rebuild_cache"};
  const bool isReserved = llvm::is_contained(reserved, bundle.name);
  const std::string target = isReserved ? bundle.name + "_bundle" : bundle.name;
  const std::string weights =
      fillIn(weightsPattern,
             {{"target", target},
              {"file", bundle.weightsFile()},
              {"external", bundle.externalWeights
                               ? "TRUE"
                               : "MSVC OR CMAKE_CXX_FLAGS MATCHES CASTNN_EXTERNAL_WEIGHTS"}});
  return fillIn(cmakePattern, {{"name", bundle.name},
                               {"target", target},
                               {"x86Baseline", x86Architecture.baselineFlags.str()},
                               {"aarch64Baseline", aarch64Architecture.baselineFlags.str()},
                               {"sources", listSources(files)},
                               {"vectorFlags", printVectorFlags(bundle, files)},
                               {"weights", bundle.weightBytes ? weights : ""}});
}

} // namespace castnn
