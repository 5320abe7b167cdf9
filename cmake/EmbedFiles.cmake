# Run by castnn_embed_files: turns text FILES into a table of string literals in OUTPUT.
set(entries "")
foreach(file IN LISTS FILES)
  cmake_path(GET file FILENAME name)
  file(READ ${file} text)
  string(APPEND entries "{\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"compiler/support/EmbeddedFile.h\"
namespace castnn {
static constexpr EmbeddedFile files[] = {\n${entries}};
llvm::ArrayRef<EmbeddedFile> ${FUNCTION}() { return files; }
}\n")
