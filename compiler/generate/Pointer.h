// Loads and stores in a kernel, of scalars and of whole or partly filled vectors.
#pragma once

#include "compiler/emit/Builder.h"

namespace castnn {

/// Says that a computation covers `count` neighbouring indices at once, in vectors of `width`.
struct Lanes {
  /// 0 for scalar code.
  int64_t width = 0;
  int64_t count = 1;

  static Lanes full(int64_t width) { return {width, width}; }
  /// Covers the first of `remaining` indices, as many as fit.
  static Lanes upTo(int64_t width, int64_t remaining) {
    return {width, std::min(width, remaining)};
  }

  /// The id of the variable that numbers the lanes. It never reaches the IR.
  static constexpr unsigned variable = 1U << 30;
  /// Add this to an index to make it run across the lanes.
  Index index() const { return Index::variable(variable, 0, count - 1); }
};

bool variesByLane(llvm::ArrayRef<Index> indices);
/// The value of `index` in one lane.
Index inLane(const Index &index, const Index &lane);

class Pointer {
public:
  Pointer() = default;
  explicit Pointer(Val base, Index offset = 0) : base(base), offset(std::move(offset)) {}

  explicit operator bool() const { return static_cast<bool>(base); }
  mlir::Type elementType() const { return base.elementType(); }
  Builder &builder() const { return base.builder(); }
  /// The pointer that the IR holds, and how many elements from it this one is.
  Val origin() const { return base; }
  const Index &displacement() const { return offset; }

  /// Moves the pointer symbolically, so that the arithmetic joins that of later accesses.
  Pointer operator+(const Index &elements) const { return Pointer(base, offset + elements); }
  /// Computes the address here and now, as a variable.
  Pointer pinned(const llvm::Twine &name) const;
  Val address() const;

  /// With `lanes`, a vector of the elements that the lanes' index reaches. They need not be
  /// neighbours; if all lanes read one element, the result is a scalar.
  Val load(Lanes lanes = {}) const;
  void store(Val value, Lanes lanes = {}) const;
  /// The same for the neighbouring elements that start here, always as a vector.
  Val loadVector(Lanes lanes) const;
  void storeVector(Val value, Lanes lanes) const;
  /// The same for a vector with a group of 8-bit or 16-bit elements in each lane; see
  /// `kernel.load_groups`.
  Val loadGroups(mlir::VectorType type, bool splat = false, bool extendsByZeros = false) const;
  void storeGroups(Val groups) const;

  /// Asks for the line to be brought near the core. The address may be outside any buffer.
  void prefetch() const;

private:
  Pointer lane(const Index &number) const { return Pointer(base, inLane(offset, number)); }

  Val base;
  Index offset;
};

Pointer select(Val condition, const Pointer &ifTrue, const Pointer &ifFalse);

/// One lane of a vector; a scalar stands for itself in every lane.
Val extractLane(Val vector, int64_t lane);

} // namespace castnn
