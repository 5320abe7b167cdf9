#include "targets/cpu/print/TileIntrinsics.h"

#include "dialects/cpu/AmxOps.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace castnn {

std::optional<Expression> tileIntrinsic(Operation *op,
                                        function_ref<Expression(Value, Value)> addressOf) {
  auto statement = [](const std::string &text) { return Expression{text}; };
  auto move = [&](StringRef name, auto access) {
    int64_t bytes = graph::elementBytes(access.getBase().getType().getElementType());
    return statement(llvm::formatv("tile_{0}<{1}>({2}, {3})", name, access.getTile(),
                                   addressOf(access.getBase(), access.getIndex()).text,
                                   access.getStrideAttr().getInt() * bytes));
  };
  return llvm::TypeSwitch<Operation *, std::optional<Expression>>(op)
      .Case([&](cpu::TileConfigureOp shapes) {
        return statement(llvm::formatv("tile_configure<{0}>()", shapes.getStepBytes()));
      })
      .Case([&](cpu::TileReleaseOp) { return statement("tile_release()"); })
      .Case([&](cpu::TileZeroOp zero) {
        return statement(llvm::formatv("tile_zero<{0}>()", zero.getTile()));
      })
      .Case([&](cpu::TileLoadOp load) { return move(load.getStreams() ? "stream" : "load", load); })
      .Case([&](cpu::TileStoreOp store) { return move("store", store); })
      .Case([&](cpu::TileDotOp dot) {
        Type element = dot.getElement();
        StringRef name = element.isBF16() ? "bf16" : element.isUnsignedInteger() ? "uint8" : "int8";
        return statement(llvm::formatv("tile_dot_{0}<{1}, {2}, {3}>()", name, dot.getAcc(),
                                       dot.getLhs(), dot.getRhs()));
      })
      .Default(std::nullopt);
}

} // namespace castnn
