#include "compiler/import/decoder/DecoderBuilder.h"

#include "compiler/import/decoder/CacheShapes.h"
#include "compiler/import/decoder/LastToken.h"
#include "compiler/import/onnx/UnknownSizes.h"
#include "compiler/import/tensors/Caches.h"

using namespace mlir;

namespace castnn::onnx {

using Kind = DecoderState::Kind;

std::vector<std::string> DecoderBuilder::outputNames() const {
  std::vector<std::string> names = interface.outputs;
  for (const DecoderState &kept : interface.states)
    names.push_back(kept.present);
  return names;
}

static unsigned unusedSymbol(ArrayRef<Input> inputs) {
  unsigned next = 0;
  for (const Input &input : inputs)
    for (const SizeExpr &size : input.sizes)
      if (const SizeExpr::Atom *atom = size.asSymbol())
        next = std::max(next, atom->symbol + 1);
  return next;
}

/// Whether `input` has a row for each token. One token has no symbol to tell that by.
static bool followsTokens(const ValueInfo &input, const ValueInfo &tokens) {
  if (input.name == tokens.name)
    return true;
  if (!input.shape || !tokens.shape || input.shape->size() < 2)
    return false;
  const Dimension &own = (*input.shape)[1];
  return isNamed(own) && own.symbol == (*tokens.shape)[1].symbol;
}

Error DecoderBuilder::addInputs(func::FuncOp function, ArrayRef<Input> inputs,
                                llvm::StringMap<Datum> &values) {
  for (const Input &input : inputs)
    if (input.name == interface.tokens.name)
      tokens = std::get<Tensor>(values[input.name]).size(1).expr();
  length = SizeExpr::symbol(unusedSymbol(inputs), interface.lengthOf(options.phase));
  builderFor(interface.tokens.name)
      .requireMargin(interface.capacity - length - tokens, "the tokens do not fit the cache");

  for (const Input &input : inputs) {
    const ValueInfo &declared = *llvm::find_if(
        interface.remaining.inputs, [&](const ValueInfo &info) { return info.name == input.name; });
    const bool follows = followsTokens(declared, interface.tokens);
    const Sizes sizes = std::get<Tensor>(values[input.name]).sizes();
    if ((follows && (sizes[0] != 1 || sizes[1].expr() != tokens)) ||
        (tokens.varies() && llvm::count(sizes.exprs(), tokens) != (follows ? 1 : 0)))
      return makeError("input '{0}' is {1}, but with --kv-cache only the second axis may count the "
                       "tokens, after a batch of 1",
                       input.name, declaredShape(declared));
    if (!input.value)
      perToken.push_back(follows);
    if (!follows && sizes.size() >= 2 && (!context || StringRef(input.name).contains("encoder")))
      context = sizes[1].expr();
  }

  for (const DecoderState &kept : interface.states)
    values[kept.past] = TRY(errorAt("input '" + kept.past + "'", addState(function, kept)));
  for (const SuppliedInput &input : interface.supplied)
    values[input.info->name] = TRY(errorAt("input '" + input.info->name + "'", supply(input)));
  return Error::success();
}

Expected<Sizes> DecoderBuilder::pastSizes(TensorBuilder &builder, const DecoderState &kept) const {
  Sizes sizes(kept.shape);
  if (kept.axis < 0)
    return sizes;
  const bool isOpen = kept.isUnknown(kept.axis);
  if (kept.kind == Kind::Appended) {
    sizes[kept.axis] = builder.sizeOf(length);
  } else if (kept.kind == Kind::Context && isOpen) {
    if (!context)
      return makeError("no input of the model has the length of the encoder's output");
    sizes[kept.axis] = builder.sizeOf(*context);
  } else if (isOpen) {
    sizes[kept.axis] = interface.capacity;
  } else if (kept.kind == Kind::Scattered && kept.shape[kept.axis] < interface.capacity) {
    return makeError("it has room for {0} tokens; use --kv-cache {0}", kept.shape[kept.axis]);
  }
  return sizes;
}

Expected<Tensor> DecoderBuilder::addState(func::FuncOp function, const DecoderState &kept) {
  TRY(checkSupported(kept.dtype));
  TensorBuilder builder = builderFor(kept.past);
  const Sizes sizes = TRY(pastSizes(builder, kept));
  Shape shape = sizes.bounds();
  if (kept.kind == Kind::Appended)
    shape[kept.axis] = interface.room();
  TRY(checkShape(shape));
  DType stored = kept.dtype;
  if (stored == DType::Float && kept.kind != Kind::Rewritten &&
      llvm::is_contained({Precision::Fp16, Precision::Bf16}, options.precision))
    stored = options.precision == Precision::Fp16 ? DType::Float16 : DType::BFloat16;

  OpBuilder &ir = state.ir;
  const bool hasTokens = kept.kind == Kind::Appended || kept.kind == Kind::Scattered;
  auto described = graph::StateAttr::get(
      ir.getContext(), std::ssize(memories), ir.getStringAttr(kept.past),
      static_cast<int64_t>(stored), ir.getDenseI64ArrayAttr(shape),
      hasTokens ? std::optional(kept.axis) : std::nullopt, kept.kind == Kind::Rewritten);
  const unsigned number = function.getNumArguments();
  if (failed(function.insertArgument(
          number, builder.storedTypeOf(stored, shape),
          ir.getDictionaryAttr(ir.getNamedAttr(graph::stateAttrName, described)),
          builder.location())))
    return makeError("it cannot become an argument");
  memories.push_back(function.getArgument(number));
  return readState(builder, memories.back(), kept.dtype, sizes);
}

Expected<Tensor> DecoderBuilder::supply(const SuppliedInput &input) {
  const ValueInfo &info = *input.info;
  TRY(checkSupported(info.dtype));
  TensorBuilder builder = builderFor(info.name);
  const bool isList = input.kind == SuppliedInput::Kind::Mask || info.name.ends_with("ids");
  const std::vector<Dimension> dims = info.shape.value_or(std::vector<Dimension>(isList ? 2 : 1));
  Sizes sizes;
  for (const Dimension &dim : dims)
    sizes.push_back(dim.size < 0 ? 1 : dim.size);

  if (input.kind == SuppliedInput::Kind::CacheFlag)
    return builder.fill(info.dtype, sizes, options.phase == DecoderPhase::First ? 0 : 1);
  if (input.kind == SuppliedInput::Kind::KeptLogits)
    return builder.fill(info.dtype, sizes, 0);
  if (input.kind == SuppliedInput::Kind::Positions) {
    if (sizes.empty() || sizes.back() != 1)
      return makeError("--kv-cache needs its last axis to count the tokens");
    sizes.back() = builder.sizeOf(tokens);
    return builder.map(info.dtype, sizes, [&](ElementBuilder &b) {
      return castElement(toInt64(b, b.indices().back() + b.size(length)), info.dtype);
    });
  }

  if (sizes.size() != 2)
    return makeError("--kv-cache supplies a mask of [batch, tokens], but this is {0}",
                     declaredShape(info));
  const Size total = builder.sizeOf(length + tokens);
  auto scattered = llvm::find_if(interface.states, [&](const DecoderState &kept) {
    return kept.kind == Kind::Scattered && kept.declared[kept.axis].symbol == dims[1].symbol;
  });
  if (dims[1].size < 0 && scattered == interface.states.end())
    return builder.fill(info.dtype, {1, total}, 1);
  // It is as long as a cache's room.
  const int64_t room = dims[1].size < 0 ? interface.capacity : dims[1].size;
  builder.requireMargin(SizeExpr(room) - total.expr(), "there are more tokens than the mask holds");
  return builder.map(info.dtype, {1, room}, [&](ElementBuilder &b) {
    return castElement(b.less(b.index(1), total.index(b)), info.dtype);
  });
}

static Error wrongGuess() { return makeError("the sizes of the caches do not settle"); }

Error DecoderBuilder::inspect(const GraphNode &node, ArrayRef<Datum> operands) {
  learnt |= learnFromNode(interface.states, node, operands);
  return learnt ? wrongGuess() : Error::success();
}

/// Null if the run leaves the state as it is.
Expected<Value> DecoderBuilder::store(size_t number, const Tensor &present, Remark remark) {
  const DecoderState &kept = interface.states[number];
  if (kept.kind == Kind::Context && options.phase != DecoderPhase::First)
    return Value();
  learnt |= learnFromSizes(interface.states, number, present.sizes());
  if (learnt)
    return wrongGuess();
  TensorBuilder builder = builderFor(kept.present);
  Sizes sizes = TRY(pastSizes(builder, kept));
  if (kept.kind == Kind::Appended) {
    sizes[kept.axis] = builder.sizeOf(length + tokens);
    if (present.rank() == std::ssize(sizes))
      builder.requireEqual(present.size(kept.axis).expr(), sizes[kept.axis].expr(),
                           "--kv-cache needs it to hold every token so far");
  }
  const Tensor rows = TRY(builder.conform(present, "it", sizes));
  if (rows.dtype != kept.dtype)
    return makeError("it is {0}, but '{1}' is {2}", rows.str(), kept.past, nameOf(kept.dtype));

  const Value memory = memories[number];
  if (kept.kind == Kind::Rewritten)
    return builder.toStored(rows);
  if (const Value own = stateBehind(present); own && stateOf(own) == stateOf(memory)) {
    if (kept.kind == Kind::Appended)
      readPastFromPresent(memory, own);
    return own;
  }
  if (options.phase != DecoderPhase::First)
    remark("the model does not simply append to its caches, so each run copies them whole");
  return storeRows(builder, memory, 0, rows, [](ElementBuilder &) { return Index(0); });
}

static bool names(const SizeExpr &size, const SizeExpr &symbol) {
  bool found = false;
  size.evaluate([&](const SizeExpr::Atom &atom) {
    found |= symbol.asSymbol() && symbol.asSymbol()->symbol == atom.symbol;
    return atom.high;
  });
  return found;
}

/// Past the end of a model's table of positions, its slice of that is shorter than the tokens.
static Datum withTokensSize(TensorBuilder &builder, const Datum &output, const SizeExpr &tokens,
                            const SizeExpr &length) {
  const auto *x = std::get_if<Tensor>(&output);
  if (!x || x->rank() < 2 || !names(x->size(1).expr(), length) ||
      isSame(x->size(1).expr(), length + tokens))
    return output;
  Sizes sizes = x->sizes();
  // Two tokens at the start, or one in a phase that takes no more.
  auto early = [&](const SizeExpr::Atom &atom) {
    const SizeExpr::Atom *own = tokens.asSymbol();
    return own && atom.symbol == own->symbol ? 2 : atom.low;
  };
  if (sizes[1].expr().evaluate(early) != tokens.evaluate(early) || sizes[1].bound < tokens.max())
    return output;
  builder.requireEqual(sizes[1].expr(), tokens, "the model has no positions for so many tokens");
  sizes[1] = builder.sizeOf(tokens);
  return builder.prefix(*x, sizes);
}

/// Fails for an output that the session could not put together from several steps.
Expected<bool> DecoderBuilder::isPerToken(const Datum &output) const {
  const auto *x = std::get_if<Tensor>(&output);
  if (!x)
    return false;
  const SizeExprs sizes = x->sizes().exprs();
  const bool follows = sizes.size() >= 2 && sizes[0] == 1 && isSame(sizes[1], tokens);
  auto varies = [&](const SizeExpr &size) {
    return names(size, tokens) || names(size, length) || (follows && size.dependsOnData());
  };
  if (llvm::any_of(ArrayRef(sizes).drop_front(follows ? 2 : 0), varies))
    return makeError("it is {0}, but with --kv-cache only the second axis may follow the tokens; "
                     "leave it out with --output",
                     x->str());
  return follows;
}

Error DecoderBuilder::takePresents(Results &outputs, Remark remark) {
  const size_t count = interface.outputs.size();
  for (auto [number, kept] : llvm::enumerate(interface.states)) {
    const auto *present = std::get_if<Tensor>(&outputs[count + number]);
    if (!present)
      return makeError("output '{0}' must be a tensor of one rank", kept.present);
    if (Value next = TRY(errorAt("output '" + kept.present + "'", store(number, *present, remark))))
      changes.emplace_back(stateOf(memories[number]), next);
  }
  outputs.truncate(count);

  const auto others = llvm::to_vector(llvm::make_second_range(changes));
  for (auto [name, output] : llvm::zip_equal(interface.outputs, outputs)) {
    TensorBuilder builder = builderFor(name);
    output = withTokensSize(builder, output, tokens, length);
    const bool follows = TRY(errorAt("output '" + name + "'", isPerToken(output)));
    perToken.push_back(follows && !options.lastToken);
    if (follows && options.lastToken)
      output = lastToken(builder, std::get<Tensor>(output), others);
  }
  if (!interface.omitted.empty())
    remark(llvm::formatv("--kv-cache leaves out the attention weights, such as output '{0}'",
                         interface.omitted.front()));
  return Error::success();
}

void DecoderBuilder::finish(func::FuncOp function) const {
  mlir::Builder ir(function);
  Operation *terminator = function.front().getTerminator();
  for (auto [described, value] : changes) {
    terminator->insertOperands(terminator->getNumOperands(), value);
    // A function takes results of any type.
    (void)function.insertResult(
        function.getNumResults(), value.getType(),
        ir.getDictionaryAttr(ir.getNamedAttr(graph::stateAttrName, described)));
  }
  const bool hasContext = llvm::is_contained(
      llvm::map_range(interface.states, std::mem_fn(&DecoderState::kind)), Kind::Context);
  auto sizes = [&](const SizeExpr &size) { return graph::SizesAttr::get(ir.getContext(), {size}); };
  function->setAttr(graph::decoderAttrName,
                    graph::DecoderAttr::get(ir.getContext(), interface.capacity, sizes(length),
                                            sizes(tokens), ir.getDenseBoolArrayAttr(perToken),
                                            hasContext && context ? sizes(*context) : nullptr));
}

} // namespace castnn::onnx
