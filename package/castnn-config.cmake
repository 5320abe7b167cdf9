# find_package(castnn): the compiler as castnn::castnn, the C++ wrapper as castnn::wrapper, and
# castnn_add_model. The package runs on the build machine, so a cross build uses it unchanged.
if(CMAKE_VERSION VERSION_LESS 3.21)
  set(castnn_FOUND FALSE)
  set(castnn_NOT_FOUND_MESSAGE "castnn needs CMake 3.21 or later")
  return()
endif()
cmake_policy(VERSION 3.21...3.25)

if(NOT TARGET castnn::castnn)
  get_filename_component(castnn_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_executable(castnn::castnn IMPORTED)
  set_target_properties(castnn::castnn PROPERTIES IMPORTED_LOCATION "${castnn_prefix}/bin/castnn")
  add_library(castnn::wrapper INTERFACE IMPORTED)
  target_include_directories(castnn::wrapper INTERFACE "${castnn_prefix}/include")
  unset(castnn_prefix)
endif()

# The build machine's CPU says nothing about the one that a cross build is for.
function(_castnn_default_target result)
  if(NOT CMAKE_CROSSCOMPILING)
    set(${result} native PARENT_SCOPE)
  elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
    set(${result} arm-neon PARENT_SCOPE)
  elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(arm|ARM|armhf|armv7-?[al]?|armv8l|armeabi-v7a)$"
         AND NOT CMAKE_SYSTEM_NAME MATCHES "^Generic")
    set(${result} arm-neon32,generic PARENT_SCOPE) # These names do not promise NEON.
  elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$")
    set(${result} x86-avx512,x86-avx2,generic PARENT_SCOPE)
  else()
    set(${result} generic PARENT_SCOPE)
  endif()
endfunction()

# The options that make castnn build with the project's own C++ toolchain. castnn itself undoes
# the flags that a bundle cannot bear.
function(_castnn_toolchain_options result extra_flags)
  set(flags "${CMAKE_CXX_FLAGS} ${extra_flags}")
  if(CMAKE_SYSROOT)
    string(APPEND flags " '--sysroot=${CMAKE_SYSROOT}'")
  endif()
  if(CMAKE_CXX_COMPILER_TARGET AND CMAKE_CXX_COMPILER_ID MATCHES "Clang")
    string(APPEND flags " --target=${CMAKE_CXX_COMPILER_TARGET}")
  endif()
  set(options "--cxxflags=${flags}")
  if(CMAKE_CXX_COMPILER_ARG1) # as with CXX="ccache g++"
    list(APPEND options "--cxx='${CMAKE_CXX_COMPILER}' ${CMAKE_CXX_COMPILER_ARG1}")
  elseif(CMAKE_CXX_COMPILER)
    list(APPEND options "--cxx=${CMAKE_CXX_COMPILER}")
  elseif(CMAKE_CROSSCOMPILING)
    message(FATAL_ERROR "castnn_add_model needs the CXX language enabled in a cross build")
  endif()
  set(${result} "${options}" PARENT_SCOPE)
endfunction()

# Where the programs of the current source folder go by default.
function(_castnn_program_folder result)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}")
  if(CMAKE_RUNTIME_OUTPUT_DIRECTORY)
    cmake_path(APPEND folder "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
  endif()
  get_property(several_configs GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  if(several_configs AND NOT folder MATCHES "[$]<")
    string(APPEND folder "/$<CONFIG>")
  endif()
  set(${result} "${folder}" PARENT_SCOPE)
endfunction()

# Makes the path in each <name>=<file> absolute, and lists those paths.
function(_castnn_named_models operands_result files_result models)
  set(operands)
  set(files)
  foreach(model IN LISTS models)
    if(NOT model MATCHES "^([A-Za-z_][A-Za-z0-9_]*)=(.+)$")
      message(FATAL_ERROR "castnn_add_model: MODELS takes <name>=<file>, not '${model}'")
    endif()
    cmake_path(ABSOLUTE_PATH CMAKE_MATCH_2 NORMALIZE OUTPUT_VARIABLE file)
    list(APPEND operands "${CMAKE_MATCH_1}=${file}")
    list(APPEND files "${file}")
  endforeach()
  set(${operands_result} "${operands}" PARENT_SCOPE)
  set(${files_result} "${files}" PARENT_SCOPE)
endfunction()

# CMake splits x=[1, 3] and x=(1, 3) into several arguments unless they are quoted.
function(_castnn_join_lists variable)
  string(REGEX REPLACE ",;([-0-9.])" ",\\1" joined "${${variable}}")
  string(REGEX REPLACE "=;[(];([^;]*);[)]" "=(\\1)" joined "${joined}")
  set(${variable} "${joined}" PARENT_SCOPE)
endfunction()

# castnn_add_model(<target> MODEL <file> | MODELS <name>=<file>...
#                  [NAME <name>] [TARGET <targets>] [CXXFLAGS <flags>] [KV_CACHE <n> [LAST_TOKEN]]
#                  [SHAPES <input>=<shape>...] [DIMS <symbol>=<sizes>...]
#                  [CONSTANTS <input>=<value>...] [BOUNDS [<value>=]<n>...] [OUTPUTS <value>...]
#                  [STATES <input>=<output>...] [PRECISION fp32|fp16|bf16|tf32] [OPTIONS <word>...])
# A library to link, whose header is <name>.h; the name is by default the target's. Any size may be
# a range, as in DIMS length=1..512 or SHAPES image=1x3x32..960/32x32..960/32.
function(castnn_add_model target)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "LAST_TOKEN"
                        "MODEL;NAME;CXXFLAGS;PRECISION;KV_CACHE"
                        "MODELS;TARGET;SHAPES;DIMS;BOUNDS;CONSTANTS;OUTPUTS;STATES;OPTIONS")
  if(NOT (ARG_MODEL OR ARG_MODELS) OR (ARG_MODEL AND ARG_MODELS) OR ARG_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: castnn_add_model(<target> MODEL <file> ...), or with "
                        "MODELS <name>=<file>...; not understood: '${ARG_UNPARSED_ARGUMENTS}'")
  endif()
  if(ARG_MODEL)
    cmake_path(ABSOLUTE_PATH ARG_MODEL NORMALIZE OUTPUT_VARIABLE files)
    set(operands "${files}")
  else()
    _castnn_named_models(operands files "${ARG_MODELS}")
  endif()
  if(NOT ARG_NAME)
    string(MAKE_C_IDENTIFIER "${target}" ARG_NAME)
  endif()
  if(NOT ARG_TARGET)
    _castnn_default_target(ARG_TARGET)
  endif()
  string(REGEX REPLACE ",?;" "," ARG_TARGET "${ARG_TARGET}")
  foreach(list IN ITEMS ARG_SHAPES ARG_DIMS ARG_CONSTANTS)
    _castnn_join_lists(${list})
  endforeach()
  _castnn_toolchain_options(toolchain "${ARG_CXXFLAGS}")
  list(TRANSFORM ARG_SHAPES PREPEND --shape=)
  list(TRANSFORM ARG_DIMS PREPEND --dim=)
  list(TRANSFORM ARG_BOUNDS PREPEND --bound=)
  list(TRANSFORM ARG_CONSTANTS PREPEND --const=)
  list(TRANSFORM ARG_OUTPUTS PREPEND --output=)
  list(TRANSFORM ARG_STATES PREPEND --state=)
  list(TRANSFORM ARG_PRECISION PREPEND --precision=)
  list(TRANSFORM ARG_KV_CACHE PREPEND --kv-cache=)
  if(ARG_LAST_TOKEN)
    list(APPEND ARG_OPTIONS --last-token)
  endif()

  set(bundle "${CMAKE_CURRENT_BINARY_DIR}/${target}.castnn")
  set(library "${bundle}/lib${ARG_NAME}.a")
  add_custom_command(
    OUTPUT "${library}" "${bundle}/${ARG_NAME}.h"
    COMMAND castnn::castnn compile ${operands} -o "${bundle}" --name ${ARG_NAME}
            --target ${ARG_TARGET} --depfile "${bundle}.d" ${toolchain} ${ARG_SHAPES} ${ARG_DIMS}
            ${ARG_BOUNDS} ${ARG_CONSTANTS} ${ARG_OUTPUTS} ${ARG_STATES} ${ARG_PRECISION}
            ${ARG_KV_CACHE} ${ARG_OPTIONS}
    DEPENDS ${files} castnn::castnn
    DEPFILE "${bundle}.d"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Compiling model ${ARG_NAME}"
    VERBATIM)

  # Each configuration has its own programs, and so needs the weights beside them.
  _castnn_program_folder(programs)
  set(placed "${bundle}.placed$<CONFIG>")
  add_custom_command(
    OUTPUT "${placed}"
    COMMAND "${CMAKE_COMMAND}" "-DBUNDLE=${bundle}" -DNAME=${ARG_NAME} "-DFOLDER=${programs}"
            -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/castnn-place-weights.cmake"
    COMMAND "${CMAKE_COMMAND}" -E touch "${placed}"
    DEPENDS "${library}"
    COMMENT "Placing any external weights of ${ARG_NAME}"
    VERBATIM)

  add_library(${target} INTERFACE "${bundle}/${ARG_NAME}.h" "${placed}")
  set_property(TARGET ${target} PROPERTY CASTNN_WEIGHTS "${bundle}/${ARG_NAME}_weights.bin")
  target_include_directories(${target} INTERFACE "${bundle}")
  target_link_libraries(${target} INTERFACE "${library}" castnn::wrapper ${CMAKE_DL_LIBS})
  if(NOT WIN32)
    target_link_libraries(${target} INTERFACE m)
  endif()
  if(UNIX AND NOT ANDROID)
    target_link_libraries(${target} INTERFACE pthread)
  endif()
endfunction()
