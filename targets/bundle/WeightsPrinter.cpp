// Prints the source file that puts the weights into the library, for ELF, Mach-O and COFF.
#include "targets/bundle/BundleFiles.h"
#include "targets/bundle/SourceText.h"

#include "llvm/ADT/StringExtras.h"

namespace castnn {

// The fingerprint makes the text change with the weights, for build tools that see only the text.
constexpr llvm::StringLiteral weightsPattern =
    R"(// Has the assembler copy @file@, fingerprint @fingerprint@, into the library.
// The assembler looks for it in the working directory and then along -I.
#include "castnn_config.h"

#ifndef CASTNN_EXTERNAL_WEIGHTS

#ifndef CASTNN_WEIGHTS_FILE
#define CASTNN_WEIGHTS_FILE "@file@"
#endif

#ifndef CASTNN_WEIGHTS_SECTION
@section@
#endif

// Mach-O and 32-bit Windows put an underscore before C names.
#define CASTNN_QUOTE(text) #text
#define CASTNN_QUOTE_VALUE(macro) CASTNN_QUOTE(macro)
#define CASTNN_SYMBOL CASTNN_QUOTE_VALUE(__USER_LABEL_PREFIX__) "@symbol@"

#define CASTNN_DEFINITION                                                                          \
  ".globl " CASTNN_SYMBOL "\n"                                                                     \
  ".balign 64\n" CASTNN_SYMBOL ":\n"                                                               \
  ".incbin \"" CASTNN_WEIGHTS_FILE "\"\n"

#if defined(__APPLE__)
__asm__(".section __TEXT," CASTNN_WEIGHTS_SECTION "\n" CASTNN_DEFINITION
        ".private_extern " CASTNN_SYMBOL "\n"
        ".text\n");
#elif defined(_WIN32) || defined(__CYGWIN__)
__asm__(".section " CASTNN_WEIGHTS_SECTION ",\"dr\"\n" CASTNN_DEFINITION
        ".text\n");
#else
__asm__(".pushsection " CASTNN_WEIGHTS_SECTION ",\"a\",%progbits\n" CASTNN_DEFINITION
        ".hidden " CASTNN_SYMBOL "\n"
        ".type " CASTNN_SYMBOL ",%object\n"
        ".size " CASTNN_SYMBOL ",.-" CASTNN_SYMBOL "\n"
        ".popsection\n");
#endif

#endif
)";

constexpr llvm::StringLiteral defaultSection = R"(#if defined(__APPLE__)
#define CASTNN_WEIGHTS_SECTION "__const"
#elif defined(_WIN32) || defined(__CYGWIN__)
#define CASTNN_WEIGHTS_SECTION ".rdata"
#else
#define CASTNN_WEIGHTS_SECTION ".rodata.@symbol@"
#endif)";

std::string printWeightsSource(const Bundle &bundle) {
  const std::string section =
      bundle.weightsSection.empty()
          ? fillIn(defaultSection, {{"symbol", bundle.weightsSymbol()}})
          : "#define CASTNN_WEIGHTS_SECTION " + cStringLiteral(bundle.weightsSection);
  return fillIn(weightsPattern, {{"file", bundle.weightsFile()},
                                 {"fingerprint", llvm::utohexstr(bundle.fingerprint, true, 16)},
                                 {"symbol", bundle.weightsSymbol()},
                                 {"section", section}});
}

} // namespace castnn
