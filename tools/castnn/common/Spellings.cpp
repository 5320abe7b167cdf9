#include "tools/castnn/common/Spellings.h"

#include "compiler/support/ListText.h"
#include "tools/castnn/common/Options.h"

#include "llvm/ADT/StringSwitch.h"

using llvm::StringRef;

namespace castnn::cli {

std::string usualSpelling(StringRef word) {
  std::string plain = word.trim().lower();
  llvm::replace(plain, '_', '-');
  return llvm::StringSwitch<StringRef>(plain)
      .Cases({"float32", "f32", "float", "single"}, "fp32")
      .Cases({"float16", "f16", "half"}, "fp16")
      .Case("bfloat16", "bf16")
      .Cases({"tfloat32", "tensorfloat32", "tensorfloat-32"}, "tf32")
      .Cases({"cpu", "host"}, "native")
      .Case("gpu", "opencl")
      .Cases({"arm64", "aarch64", "armv8", "arm64-v8a", "neon"}, "arm-neon")
      .Cases({"arm32", "armv7", "armv7l", "armv7a", "armhf", "armeabi-v7a", "neon32"}, "arm-neon32")
      .Cases({"webassembly", "wasm32", "wasm-simd", "web"}, "wasm")
      .Case("avx2", "x86-avx2")
      .Cases({"avx512", "avx-512", "x86-avx-512"}, "x86-avx512")
      .Case("amx", "x86-amx")
      .Cases({"x86-64", "amd64", "x64"}, "x86-avx512,x86-avx2,generic")
      .Default(plain)
      .str();
}

llvm::Expected<std::vector<std::string>> sizesOfShape(StringRef text) {
  std::string sizes = withoutBrackets(text).str();
  if (sizes.empty())
    return std::vector<std::string>();
  for (const StringRef times : {"X", "*", "×"})
    sizes = llvm::join(llvm::split(sizes, times), "x");
  const bool hasTimes = StringRef(sizes).contains('x'), hasCommas = StringRef(sizes).contains(',');
  if (hasTimes && hasCommas)
    return usageError("'" + text + "' mixes x and commas; give one shape, such as 1x3x224x224");

  llvm::SmallVector<StringRef> items;
  if (hasTimes)
    StringRef(sizes).split(items, 'x');
  else if (hasCommas || StringRef(sizes).contains(".."))
    items = listItems(sizes);
  else
    llvm::SplitString(sizes, items);
  return std::vector<std::string>(items.begin(), items.end());
}

} // namespace castnn::cli
