// Shortens the epilogue of a quantised op. What it rounds is mostly a sum of a few values times
// constants: its own total, and perhaps a residual. All the scales, biases and zero points on the
// way become one multiply-add for each value, and a ReLU or a Clip joins the saturation.
#include "compiler/passes/Optimizations.h"
#include "compiler/rewrite/Dequantization.h"
#include "compiler/rewrite/Graph.h"
#include "compiler/rewrite/Regions.h"
#include "compiler/rewrite/Weights.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/MapVector.h"

#include <cmath>
#include <valarray>

using namespace mlir;
using namespace castnn::graph;

namespace castnn {
namespace {

/// A number for each channel.
using Numbers = std::valarray<double>;

bool allHaveFewDigits(const Numbers &numbers) { return llvm::all_of(numbers, hasFewDigits); }

class Requantization {
public:
  Requantization(ProducerOp op, const Rounding &rounding)
      : op(op), rounding(rounding), channels(op.getTensorType().getShape().back()),
        least(rounding.least), greatest(rounding.greatest), constant(0.0, channels) {
    absorbClamps(rounding.quotient, 1);
  }

  void rewrite() {
    auto isFinite = [](const Numbers &numbers) {
      return llvm::all_of(numbers, [](double x) { return std::isfinite(static_cast<float>(x)); });
    };
    if (terms.empty() || !isFinite(constant) ||
        !llvm::all_of(llvm::make_second_range(terms), isFinite))
      return;
    // With such scales the model's own arithmetic is exact, and ties are many.
    if (scalesHaveFewDigits && !llvm::all_of(llvm::make_second_range(terms), allHaveFewDigits))
      return;
    ElementBuilder b(op.getElementRegion(), op.getLoc());
    b.ir().setInsertionPoint(rounding.raise);
    Val sum = std::abs(constant).max() == 0 ? Val() : table(b, constant);
    for (const auto &[value, factors] : terms) {
      Val factor = table(b, factors);
      sum = sum ? fma(b.wrap(value), factor, sum) : b.wrap(value) * factor;
    }
    rounding.raise->setOperands({sum.get(), sum.like(least).get()});
    rounding.lower->setOperand(1, sum.like(greatest).get());
  }

private:
  /// The quotient is `value * factor`, and `factor` is positive.
  void absorbClamps(Value value, double factor) {
    Operation *step = value.getDefiningOp();
    std::optional<double> number =
        step && step->getNumOperands() == 2 ? constantOf(step->getOperand(1)) : std::nullopt;
    if (number && isa<arith::MaximumFOp, arith::MinimumFOp>(step) && !std::isnan(*number)) {
      (isa<arith::MaximumFOp>(step) ? least : greatest) =
          std::clamp(*number * factor, least, greatest);
      return absorbClamps(step->getOperand(0), factor);
    }
    if (number > 0 && isa<arith::DivFOp>(step)) {
      scalesHaveFewDigits &= hasFewDigits(*number);
      return absorbClamps(step->getOperand(0), factor / *number);
    }
    add(value, Numbers(factor, channels));
  }

  void add(Value value, const Numbers &factors) {
    if (std::optional<Numbers> known = channelConstant(value)) {
      constant += *known * factors;
    } else if (--splitsLeft < 0 || !addParts(value.getDefiningOp(), factors)) {
      auto [term, isNew] = terms.try_emplace(value, factors);
      if (!isNew)
        term->second += factors;
    }
  }

  bool addParts(Operation *step, const Numbers &factors) {
    if (isa_and_nonnull<arith::AddFOp, arith::SubFOp>(step)) {
      add(step->getOperand(0), factors);
      add(step->getOperand(1), isa<arith::AddFOp>(step) ? factors : Numbers(-factors));
      return true;
    }
    if (isa_and_nonnull<arith::SIToFPOp, arith::UIToFPOp>(step)) {
      // A value that was quantised just before need not pass through 8 bits.
      std::optional<Rounding> earlier = Rounding::of(step->getOperand(0));
      if (!earlier || !earlier->fits(isa<arith::UIToFPOp>(step)))
        return false;
      add(earlier->rounded, factors);
      constant += static_cast<double>(earlier->zeroPoint) * factors;
      return true;
    }
    if (!isa_and_nonnull<arith::MulFOp, arith::DivFOp>(step))
      return false;
    std::optional<Numbers> right = channelConstant(step->getOperand(1));
    if (!right)
      return false;
    scalesHaveFewDigits &= allHaveFewDigits(*right);
    add(step->getOperand(0),
        isa<arith::MulFOp>(step) ? Numbers(factors * *right) : Numbers(factors / *right));
    return true;
  }

  /// Rounds as the model's own arithmetic would, which decides how ties fall.
  std::optional<Numbers> channelConstant(Value value) {
    if (std::optional<double> number = constantOf(value))
      return Numbers(*number, channels);
    if (auto read = value.getDefiningOp<ReadOp>())
      return channelTable(read);
    Operation *step = value.getDefiningOp();
    if (!isa_and_nonnull<arith::MulFOp, arith::DivFOp>(step))
      return std::nullopt;
    std::optional<Numbers> right = channelConstant(step->getOperand(1));
    std::optional<Numbers> left = right ? channelConstant(step->getOperand(0)) : std::nullopt;
    if (!left || !right)
      return std::nullopt;
    Numbers exact = isa<arith::MulFOp>(step) ? Numbers(*left * *right) : Numbers(*left / *right);
    return exact.apply([](double x) { return static_cast<double>(static_cast<float>(x)); });
  }

  std::optional<Numbers> channelTable(ReadOp read) {
    Shape at(op.getTensorType().getRank(), 0);
    Index offset = rootOffset(read.getTensor(), indicesOf(read));
    if (!isChannelConstant(read, offset, at.size()))
      return std::nullopt;
    HostTensor data = constantData(rootOf(read.getTensor()).getDefiningOp<ConstantOp>());
    Numbers numbers(channels);
    for (double &number : numbers) {
      number = data.floatAt(offset.evaluate(at));
      ++at.back();
    }
    return numbers;
  }

  Val table(ElementBuilder &b, const Numbers &numbers) {
    if (numbers.min() == numbers.max())
      return b.floating(numbers[0], b.f32());
    OpBuilder ir(op);
    auto type = RankedTensorType::get(channels, b.f32());
    HostTensor data = HostTensor::ofFloats(type, ArrayRef(&numbers[0], numbers.size()));
    return b.read(createConstant(ir, op.getLoc(), data), b.indices().back());
  }

  ProducerOp op;
  const Rounding &rounding;
  int64_t channels;
  double least;
  double greatest;
  Numbers constant;
  llvm::MapVector<Value, Numbers> terms;
  bool scalesHaveFewDigits = true;
  /// A value is taken apart once for each path to it, and `x + x` doubles those.
  int splitsLeft = 256;
};

} // namespace

void foldRequantization(func::FuncOp model) {
  forEachOp(model.getBody(), [](Operation *op) {
    if (!zeroPointOf(op) || elementCount(op->getResult(0)) == 0)
      return;
    auto producer = cast<ProducerOp>(op);
    for (auto truncation : llvm::to_vector(producer.getElementRegion().getOps<arith::TruncIOp>()))
      // The bounds change in place, so no other rounding may share the lower one.
      if (std::optional<Rounding> rounding = Rounding::of(truncation);
          rounding && rounding->raise->hasOneUse())
        Requantization(producer, *rounding).rewrite();
    rebuildRegions(op);
  });
}

} // namespace castnn
