add_custom_target(castnn_dialect_headers)

# castnn_tablegen(FOLDER/FILE.td KIND=OUTPUT...)
# Runs each KIND of TableGen's generators on FILE, for FOLDER/OUTPUT.h.inc and FOLDER/OUTPUT.cpp.inc.
function(castnn_tablegen source)
  file(GLOB definitions CONFIGURE_DEPENDS */*.td)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET source STEM stem)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  foreach(pair IN LISTS ARGN)
    string(REPLACE "=" ";" pair ${pair})
    list(GET pair 0 kind)
    list(GET pair 1 name)
    foreach(part "decls;h" "defs;cpp")
      list(GET part 0 action)
      list(GET part 1 extension)
      set(output ${CMAKE_CURRENT_BINARY_DIR}/${folder}/${name}.${extension}.inc)
      add_custom_command(OUTPUT ${output} DEPENDS ${definitions}
        COMMAND ${MLIR_TABLEGEN} -gen-${kind}-${action} -dialect=${folder} ${includes}
                -I${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${source} --write-if-changed
                -o ${output})
      list(APPEND outputs ${output})
    endforeach()
  endforeach()
  add_custom_target(castnn_${stem}_headers DEPENDS ${outputs})
  add_dependencies(castnn_dialect_headers castnn_${stem}_headers)
endfunction()

castnn_tablegen(graph/Schedule.td attr-interface=Schedule)
castnn_tablegen(graph/GraphBase.td op-interface=GraphInterfaces)
castnn_tablegen(graph/GraphOps.td dialect=GraphDialect enum=GraphEnums attrdef=GraphAttributes
                op=GraphOps)
castnn_tablegen(graph/TreeOps.td op=TreeOps)
castnn_tablegen(kernel/KernelOps.td dialect=KernelDialect enum=KernelEnums op=KernelOps)
castnn_tablegen(cpu/CpuAttributes.td dialect=CpuDialect attrdef=CpuAttributes)
castnn_tablegen(cpu/AmxOps.td op=AmxOps)
castnn_tablegen(opencl/OpenCLAttributes.td dialect=OpenCLDialect attrdef=OpenCLAttributes)
castnn_library(castnn_dialects FOLDERS . graph kernel cpu opencl LINK castnn_support)
