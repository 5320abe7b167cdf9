// Holds scalars of any type, a batch at a time, and moves them to and from memory.
#pragma once

#include "mlir/IR/Types.h"

#include <cstdint>

namespace castnn {

/// A float, exactly, or an integer extended by its sign, so that a true `i1` is -1.
union Lane {
  int64_t integer;
  double floating;
};

/// Moves lanes of one scalar type to and from memory.
class LaneFormat {
public:
  explicit LaneFormat(mlir::Type type);
  static bool supports(mlir::Type type);

  bool isFloat() const { return kind >= Kind::Half; }
  /// Rounds or wraps each lane to a value of the type.
  void roundToType(Lane *lanes, int64_t count) const;
  Lane load(const char *elements, int64_t position) const;
  void load(Lane *lanes, const char *elements, int64_t position, int64_t count) const;
  /// Gives zero for an offset that is not below `size`.
  void gather(Lane *lanes, const char *elements, int64_t size, const Lane *offsets,
              int64_t count) const;
  void store(char *elements, int64_t position, const Lane *lanes, int64_t count) const;

private:
  enum class Kind : uint8_t { Bool, Int8, Int16, Int32, Int64, Half, BFloat, Float, Double };
  template <typename Visitor>
  void withCodec(Visitor visit) const;

  Kind kind;
};

/// Truncates toward zero, and saturates.
int64_t toInteger(double value);

} // namespace castnn
