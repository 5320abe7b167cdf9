#include "targets/cpu/isa/InstructionSet.h"

#include "llvm/ADT/STLExtras.h"

namespace castnn {

static const GemmInstruction *firstThat(const InstructionSet &isa,
                                        bool (*suits)(const GemmInstruction &)) {
  const auto *found = llvm::find_if(isa.instructions, suits);
  return found == isa.instructions.end() ? nullptr : found;
}

const GemmInstruction &InstructionSet::fp32() const {
  return *firstThat(*this, [](const GemmInstruction &row) { return row.lhs == Element::F32; });
}

const GemmInstruction &InstructionSet::int8() const {
  return *firstThat(
      *this, [](const GemmInstruction &row) { return row.takesIntegers() && !row.saturates(); });
}

const GemmInstruction *InstructionSet::bf16() const {
  return firstThat(*this, [](const GemmInstruction &row) { return row.lhs == Element::BF16; });
}

const GemmInstruction *InstructionSet::saturatingInt8() const {
  return firstThat(*this, [](const GemmInstruction &row) { return row.saturates(); });
}

const GemmInstruction *InstructionSet::extensionOf(const GemmInstruction &base, Element lhs) const {
  const auto *found = llvm::find_if(extensions, [&](const GemmInstruction &row) {
    return row.replaces == base.name && row.lhs == lhs;
  });
  return found == extensions.end() ? nullptr : found;
}

} // namespace castnn
