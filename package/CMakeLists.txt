# What `cmake --install`, CPack and the wheel hold. The build folder gets the same layout, so that
# it serves as a prefix for find_package too.
include(CMakePackageConfigHelpers)
set(package_folder share/cmake/castnn)
foreach(script castnn-config.cmake castnn-place-weights.cmake)
  configure_file(${script} ${PROJECT_BINARY_DIR}/${package_folder}/${script} COPYONLY)
endforeach()
configure_file(castnn.hpp ${PROJECT_BINARY_DIR}/include/castnn.hpp COPYONLY)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/${package_folder}/castnn-config-version.cmake
                                 COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)

install(DIRECTORY ${PROJECT_BINARY_DIR}/${package_folder}/ DESTINATION ${package_folder}
        COMPONENT compiler)
install(FILES castnn.hpp DESTINATION include COMPONENT compiler)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE ${PROJECT_SOURCE_DIR}/README.md
        DESTINATION share/doc/castnn)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/samples
        DESTINATION share/doc/castnn USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)

# Debian wants every licence in one file.
file(GLOB notice_files CONFIGURE_DEPENDS notices/*.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${notice_files})
file(READ ${PROJECT_SOURCE_DIR}/runtime/LICENSE runtime_licence)
string(REPEAT "#" 78 rule)
set(notices "")
foreach(file IN LISTS notice_files)
  file(READ ${file} text)
  string(APPEND notices "${rule}\n\n${text}\n")
endforeach()
configure_file(copyright.in copyright @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/copyright DESTINATION share/doc/castnn)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Compiles ONNX models to standalone C++ and OpenCL")
set(CPACK_PACKAGE_CONTACT "The castnn maintainers")
set(CPACK_PACKAGE_FILE_NAME castnn-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "g++ | clang")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "cmake, qemu-user, g++-aarch64-linux-gnu, \
g++-arm-linux-gnueabihf, opencl-icd, clang-22, lld-22, wasi-libc, libclang-rt-22-dev-wasm32, nodejs")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)
