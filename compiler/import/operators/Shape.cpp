// Operators that read a tensor's shape or give its elements another one.
#include "compiler/import/operators/RangedOperands.h"

namespace castnn::onnx {
namespace {

Expected<Results> identity(Node &node) { return Results{node.operands()[0]}; }

Expected<Results> shape(Node &node) {
  Tensor x = node.input(0);
  auto position = [&](StringRef name, int64_t fallback) {
    int64_t given = node.integer(name, fallback);
    return std::clamp<int64_t>(given < 0 ? given + x.rank() : given, 0, x.rank());
  };
  int64_t start = position("start", 0);
  return node.sizeVector(x.sizes().slice(start, std::max(start, position("end", x.rank()))));
}

Expected<Results> size(Node &node) {
  return node.pick(node.sizeVector({node.count(node.input(0).sizes())}), 0, 0);
}

/// The size that makes `others` hold all elements of `x`.
Size inferredSize(Node &node, const Tensor &x, Sizes others) {
  // What both sides share cancels, which often leaves a static size or one known extent.
  Sizes all = x.sizes();
  for (Size &size : all)
    if (auto *same = llvm::find(others, size); same != others.end() && size.bound > 0)
      size = *same = 1;
  return node.sizeOf(cancelledQuotient(productOf(all.exprs()), productOf(others.exprs())));
}

/// Reshape's operand. Where the data decides a size, a run finds out what its 0 or -1 stands for.
Expected<Sizes> askedSizes(Node &node, const Tensor &x) {
  Tensor list = node.input(1);
  if (node.isConstant(list) || list.isBounded() || list.rank() != 1 || list.dim(0) > maxRank)
    return node.givenSizes(1);
  llvm::SmallVector<std::optional<SizeExpr>> known = TRY(node.integerValues(list));
  int64_t fixedCount = 1;
  for (const std::optional<SizeExpr> &size : known)
    if (size && size->min() > 0)
      fixedCount = std::min(fixedCount * std::min(size->min(), maxElements), maxElements);
  SizeExpr count = productOf(x.sizes().exprs());
  auto given = [&](ElementBuilder &b, int64_t axis) {
    Val size = castElement(list.read(b, Index(axis)), DType::Int64);
    bool copies = !node.flag("allowzero") && axis < x.rank();
    return copies ? select(size == 0, x.size(axis).read(b), size) : size;
  };
  Sizes sizes;
  for (int64_t axis = 0; axis < list.dim(0); ++axis) {
    auto resolved = [&](ElementBuilder &b) {
      Val others = toInt64(b, 1);
      for (int64_t other = 0; other < list.dim(0); ++other)
        others = other == axis ? others : others * given(b, other);
      Val rest = toInt64(b, b.size(count));
      rest = select(others > 0, rest / max(others, 1), rest.like(-1));
      Val own = given(b, axis);
      return select(own == -1, rest, own);
    };
    const std::optional<SizeExpr> &size = known[axis];
    sizes.push_back(size ? checkedSize(node, *size)
                         : TRY(node.computeSize(resolved, count.max() / fixedCount)));
  }
  return sizes;
}

Expected<Results> reshape(Node &node) {
  Tensor x = node.input(0);
  if (!node.input(1))
    TRY(node.require("shape"));
  Sizes sizes = node.input(1) ? TRY(askedSizes(node, x)) : Sizes(node.integers("shape"));
  auto mismatch = [asked = toString(sizes.bounds()), &x] {
    return makeError("cannot reshape {0} to {1}; if the model was exported for other input sizes, "
                     "compile it for those",
                     x.str(), asked);
  };
  Size *inferred = nullptr;
  for (auto [axis, size] : llvm::enumerate(sizes)) {
    if (size == 0 && !node.flag("allowzero")) {
      if (axis >= x.shape().size())
        return mismatch();
      size = x.sizes()[axis];
    } else if (size.expr().varies() && !node.flag("allowzero") && axis < x.shape().size()) {
      // Where it turns out to be 0, it stands for the input's size.
      node.requireMargin(min(size.expr(), 1) - min(x.size(static_cast<int64_t>(axis)).expr(), 1),
                         "a size of 0 would stand for another");
    } else if (size == -1 && !inferred) {
      size = 1;
      inferred = &size;
    }
  }
  TRY(checkShape(sizes.bounds()));
  if (inferred && product(sizes.bounds()) == 0)
    return mismatch();
  if (inferred)
    *inferred = inferredSize(node, x, sizes);
  if (!x.isBounded() && !sizes.isBounded() && product(sizes.bounds()) != x.elementCount())
    return mismatch();
  TRY(checkShape(sizes.bounds()));
  return node.reshape(x, sizes);
}

Expected<Results> flatten(Node &node) {
  Tensor x = node.input(0);
  int64_t axis = node.integer("axis", 1);
  if (axis != x.rank())
    axis = TRY(normalizeAxis(axis, x.rank()));
  return node.reshape(x, {node.count(x.sizes().slice(0, axis)), node.count(x.sizes().slice(axis))});
}

/// `x` without those of its axes from `first` on that have size 1. Each that only may is a fork.
Datum withoutOnes(Node &node, const Tensor &x, int64_t first, int forksLeft) {
  for (int64_t axis = first; axis < x.rank(); ++axis) {
    SizeExpr isOne = isEqual(x.size(axis).expr(), 1);
    if (!isOne.varies())
      continue;
    if (forksLeft == 0) {
      node.requireMargin(isOne * -1, "without 'axes', too many sizes of 1 would change the rank");
      continue;
    }
    Datum without = withoutOnes(node, node.pick(x, axis, 0), axis, forksLeft - 1);
    return forkOf(isOne, without, withoutOnes(node, x, axis + 1, forksLeft - 1));
  }
  return x;
}

Expected<Results> squeeze(Node &node) {
  Tensor x = node.input(0);
  Shape axes = TRY(distinctAxes(TRY(node.integersFrom("axes", 1)), x.rank()));
  for (int64_t axis : axes) {
    if (!isSymbolic(x.size(axis)))
      continue;
    node.requireEqual(x.size(axis).expr(), 1, "an axis to remove does not have size 1");
    x = node.slice(x, axis, 0, 1);
  }
  Sizes sizes;
  for (auto [axis, size] : llvm::enumerate(x.sizes())) {
    if (axes.empty() ? size != 1 : !llvm::is_contained(axes, axis))
      sizes.push_back(size);
    else if (size != 1 && !size.extent)
      return makeError("axis {0} of {1} does not have size 1", axis, x.str());
  }
  Tensor y = node.reshape(x, sizes);
  constexpr int mostForks = 4;
  return Results{axes.empty() ? withoutOnes(node, y, 0, mostForks) : y};
}

Expected<Results> unsqueeze(Node &node) {
  Tensor x = node.input(0);
  if (!node.input(1))
    TRY(node.require("axes"));
  Shape given = TRY(node.integersFrom("axes", 1));
  int64_t rank = x.rank() + std::ssize(given);
  TRY(checkShape(Shape(rank, 1)));
  Shape axes = TRY(normalizeAxes(given, rank));
  llvm::sort(axes);
  Sizes sizes = x.sizes();
  for (int64_t axis : axes)
    sizes.insert(sizes.begin() + axis, 1);
  return node.reshape(x, sizes);
}

Expected<Results> transpose(Node &node) {
  Tensor x = node.input(0);
  Shape permutation(node.integers("perm"));
  if (permutation.empty())
    permutation = Shape(llvm::reverse(llvm::seq(x.rank())));
  if (std::ssize(permutation) != x.rank())
    return makeError("'perm' is {0}, but the input is {1}", toString(permutation), x.str());
  return node.transpose(x, TRY(normalizeAxes(permutation, x.rank())));
}

Expected<Results> expand(Node &node) {
  Sizes wanted = TRY(node.givenSizes(1));
  TRY(checkShape(wanted.bounds()));
  return node.broadcast(node.input(0), TRY(node.broadcastSizes(node.input(0).sizes(), wanted)));
}

Expected<Results> tile(Node &node) {
  Tensor x = node.input(0);
  Sizes repeats = TRY(node.givenSizes(1));
  if (std::ssize(repeats) != x.rank())
    return makeError("it has {0} repeats for the input {1}", repeats.size(), x.str());
  TRY(checkShape(repeats.bounds()));
  // Each axis gets its repeats as an axis before it, and the two are then joined.
  Sizes spaced;
  Sizes repeated;
  Sizes sizes;
  for (auto [times, size] : llvm::zip_equal(repeats, x.sizes())) {
    spaced.append({1, size});
    repeated.append({times, size});
    sizes.push_back(node.count({times, size}));
  }
  TRY(checkShape(sizes.bounds()));
  return node.reshape(node.broadcast(node.reshape(x, spaced), repeated), sizes);
}

/// How many whole `parts` a size has. A run requires that none of a symbolic one is left over.
std::optional<Size> dividedSize(Node &node, const Size &size, int64_t parts) {
  if (!size.extent && size.bound % parts != 0)
    return std::nullopt;
  node.requireMargin(size.expr() % parts * -1, "a size does not divide into whole blocks");
  return node.sizeOf(size.expr() / parts);
}

Expected<Results> depthToSpace(Node &node) {
  Tensor x = node.input(0);
  TRY(expectRank(x, "the input", 4));
  int64_t block = TRY(node.requiredSize("blocksize"));
  bool depthFirst = TRY(node.choice("mode", {"DCR", "CRD"})) == "DCR";
  std::optional<Size> channels = dividedSize(node, x.size(1), block * block);
  if (!channels)
    return makeError("{0} channels do not make blocks of {1} x {1}", x.dim(1), block);
  Sizes sizes = {x.size(0), *channels, node.sizeOf(x.size(2).expr() * block),
                 node.sizeOf(x.size(3).expr() * block)};
  TRY(checkShape(sizes.bounds()));
  // This puts each group of channels where it would be at the bound.
  if (depthFirst && channels->extent)
    x = node.reshape(x, Sizes{x.size(0), block * block, *channels} + x.sizes().slice(2));
  return node.view(x, sizes, [&](ArrayRef<Index> at) {
    Index within = at[2] % block * block + at[3] % block;
    if (x.rank() > 4)
      return Indices{at[0], within, at[1], at[2] / block, at[3] / block};
    Index channel =
        depthFirst ? within * channels->bound + at[1] : at[1] * (block * block) + within;
    return Indices{at[0], channel, at[2] / block, at[3] / block};
  });
}

Expected<Results> spaceToDepth(Node &node) {
  Tensor x = node.input(0);
  TRY(expectRank(x, "the input", 4));
  int64_t block = TRY(node.requiredSize("blocksize"));
  std::optional<Size> height = dividedSize(node, x.size(2), block);
  std::optional<Size> width = dividedSize(node, x.size(3), block);
  if (!height || !width)
    return makeError("{0} does not divide into blocks of {1} x {1}", x.str(), block);
  TRY(checkShape({block, block, x.dim(1)}));
  Tensor blocks =
      node.view(x, {x.size(0), block, block, x.size(1), *height, *width}, [&](ArrayRef<Index> at) {
        return Indices{at[0], at[3], at[4] * block + at[1], at[5] * block + at[2]};
      });
  if (TRY(node.choice("mode", {"DCR", "CRD"})) == "CRD")
    blocks = node.moveAxis(blocks, 3, 1);
  return node.reshape(blocks, {x.size(0), node.count(blocks.sizes().slice(1, 4)), *height, *width});
}

constexpr Operator operators[] = {
    {"DepthToSpace", 1, "T", "blocksize mode", depthToSpace},
    {"Expand", 8, "Ti", "", expand},
    {"Flatten", 1, "T", "axis", flatten},
    {"Identity", 1, "?", "", identity},
    {"Reshape", 1, "T|i", "allowzero shape", reshape},
    {"Shape", 1, "T", "end start", shape},
    {"Size", 1, "T", "", size},
    {"SpaceToDepth", 1, "T", "blocksize", spaceToDepth},
    {"SpaceToDepth", 28, "T", "blocksize mode", spaceToDepth},
    {"Squeeze", 1, "T|i", "axes", squeeze, "Constant `axes`"},
    {"Tile", 6, "Ti", "", tile},
    {"Transpose", 1, "T", "perm", transpose},
    {"Unsqueeze", 1, "T|i", "axes", unsqueeze, "Constant `axes`"},
};

} // namespace

ArrayRef<Operator> shapeOperators() { return operators; }

} // namespace castnn::onnx
