# Links the programs so that they start on glibc 2.28, from the same objects and archives as ever.
# Zig has that release's symbols, so the link fails if a later one is needed. The C++ library is
# linked statically, as its licence allows, with LLVM's unwinder: GCC's needs glibc 2.35.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libstdc++.a
                OUTPUT_VARIABLE cxx_library OUTPUT_STRIP_TRAILING_WHITESPACE
                COMMAND_ERROR_IS_FATAL ANY)
set(CMAKE_CXX_LINK_EXECUTABLE "\"${CASTNN_MANYLINUX_ZIG}\" cc \
-target ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu.2.28 -O2 -s -pie -Wl,--gc-sections -o <TARGET> \
\"${CMAKE_CURRENT_LIST_DIR}/later_glibc.c\" <OBJECTS> <LINK_LIBRARIES> \"${cxx_library}\" -lunwind")
