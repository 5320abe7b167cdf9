# Writes build/bin/castnn-lit, which runs lit tests by their paths in the source tree.
file(CONFIGURE OUTPUT ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/castnn-lit CONTENT [[#!/bin/sh
exec "@CASTNN_LIT@" --succinct --verbose --no-progress-bar \
  --param "build=@PROJECT_BINARY_DIR@" --param "llvm_tools=@LLVM_TOOLS_BINARY_DIR@" "$@"
]] @ONLY)
file(CHMOD ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/castnn-lit PERMISSIONS
     OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

add_test(NAME lit COMMAND ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/castnn-lit ${CMAKE_CURRENT_SOURCE_DIR})
