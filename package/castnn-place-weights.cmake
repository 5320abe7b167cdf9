# cmake -DBUNDLE=DIR -DNAME=NAME -DFOLDER=DIR -P castnn-place-weights.cmake
# Puts a bundle's weights into FOLDER if they are external, which only its compile can tell.
cmake_minimum_required(VERSION 3.21)
file(READ "${BUNDLE}/${NAME}.json" manifest)
string(JSON kind GET "${manifest}" weights)
set(weights "${NAME}_weights.bin")
if(kind STREQUAL "external" AND EXISTS "${BUNDLE}/${weights}")
  file(MAKE_DIRECTORY "${FOLDER}")
  file(CREATE_LINK "${BUNDLE}/${weights}" "${FOLDER}/${weights}" COPY_ON_ERROR)
endif()
