# Finds MLIR, and wraps what castnn links of it in one interface target.
find_package(MLIR REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "castnn needs MLIR 22, and found ${LLVM_PACKAGE_VERSION}")
endif()
find_package(Threads REQUIRED)

# Everything is linked from static archives, so that castnn needs no LLVM where it runs. MLIR's
# exported targets would pull in libLLVM.so, hence the plain file names.
file(GLOB mlir_archives ${LLVM_LIBRARY_DIR}/libMLIR*.a)
set(llvm_archives
    Support Demangle TargetParser Core BinaryFormat Remarks BitstreamReader Object)
list(TRANSFORM llvm_archives REPLACE "(.+)" "${LLVM_LIBRARY_DIR}/libLLVM\\1.a")
add_library(castnn_mlir INTERFACE)
target_include_directories(castnn_mlir SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
target_link_libraries(castnn_mlir INTERFACE
  "$<LINK_GROUP:RESCAN,${mlir_archives};${llvm_archives}>"
  ${ZLIB_ARCHIVE} ${ZSTD_ARCHIVE} Threads::Threads ${CMAKE_DL_LIBS})
