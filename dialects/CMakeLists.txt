add_custom_target(castnn_dialect_headers)

# Runs TableGen on FOLDER/NAMEOps.td, once for each KIND=SUFFIX pair.
function(castnn_tablegen folder name)
  file(GLOB definitions ${folder}/*.td)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  foreach(pair IN LISTS ARGN)
    string(REPLACE "=" ";" pair ${pair})
    list(GET pair 0 kind)
    list(GET pair 1 suffix)
    set(source ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/${name}Ops.td)
    # This generator skips the interfaces of included files.
    if(kind STREQUAL "op-interface")
      set(source ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/${name}Base.td)
    endif()
    foreach(part "decls;h" "defs;cpp")
      list(GET part 0 action)
      list(GET part 1 extension)
      set(output ${CMAKE_CURRENT_BINARY_DIR}/${folder}/${name}${suffix}.${extension}.inc)
      add_custom_command(OUTPUT ${output} DEPENDS ${definitions}
        COMMAND ${MLIR_TABLEGEN} -gen-${kind}-${action} ${includes} -I${PROJECT_SOURCE_DIR}
                ${source} --write-if-changed -o ${output})
      list(APPEND outputs ${output})
    endforeach()
  endforeach()
  add_custom_target(castnn_${folder}_headers DEPENDS ${outputs})
  add_dependencies(castnn_dialect_headers castnn_${folder}_headers)
endfunction()

castnn_tablegen(graph Graph dialect=Dialect enum=Enums attrdef=Attributes op-interface=Interfaces op=Ops)
castnn_tablegen(kernel Kernel dialect=Dialect enum=Enums op=Ops)
castnn_library(castnn_dialects FOLDERS . graph kernel)
