// Follows a scalar back through the maps and reductions that compute it, to match patterns that
// an exporter has spread over several nodes.
#pragma once

#include "compiler/support/Index.h"
#include "dialects/graph/GraphOps.h"

namespace castnn {

/// A value of a scalar region at given coordinates, which are in terms of the caller's variables.
/// Every step from a null term gives a null one.
class Term {
public:
  Term() = default;
  Term(mlir::Value value, Indices at) : value(value), at(std::move(at)) {}
  /// What `region` yields at `at`.
  Term(mlir::Region &region, Indices at) : Term(graph::yieldedBy(region)[0], std::move(at)) {}

  explicit operator bool() const { return static_cast<bool>(value); }
  const Indices &coordinates() const { return at; }

  /// The term behind any reads of maps and reductions.
  Term traced() const;
  /// The operands of that term if an `Op` computes it; else nulls.
  template <typename Op>
  std::pair<Term, Term> operandsOf() const {
    Term term = traced();
    auto op = term ? term.value.getDefiningOp<Op>() : nullptr;
    if (!op)
      return {};
    return {{op->getOperand(0), term.at}, {op->getOperands().back(), term.at}};
  }
  std::optional<double> constant() const;
  /// The reduction whose total, before its epilogue, the traced term is; or null.
  graph::ReduceOp reduction() const;
  /// The read that this very term is, if it has no padding; or null.
  graph::ReadOp read() const;

  /// Whether the two are certainly equal.
  bool sameAs(const Term &other) const { return sameAs(other, 4); }

private:
  bool sameAs(const Term &other, int depth) const;

  mlir::Value value;
  Indices at;
};

} // namespace castnn
