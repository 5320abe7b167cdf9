// Checks that the plans of each model agree, and derives what its callers see.
#include "targets/bundle/Models.h"

#include "compiler/support/Errors.h"
#include "targets/bundle/Bundle.h"
#include "targets/bundle/StringTables.h"

#include "llvm/ADT/STLExtras.h"

namespace castnn {
namespace {

/// Grows `largest` to hold `tensors`, which must be the same ones apart from their sizes.
llvm::Error widen(std::vector<TensorInfo> &largest, llvm::ArrayRef<TensorInfo> tensors) {
  if (largest.size() != tensors.size())
    return llvm::createStringError("the variants have different numbers of inputs or outputs");
  for (auto [large, tensor] : llvm::zip_equal(largest, tensors)) {
    if (cTypeName(tensor.dtype) == "void")
      return llvm::createStringError(llvm::formatv(
          "'{0}' has type {1}, which the C API cannot pass", tensor.name, typeName(tensor.dtype)));
    if (tensor.shape.size() > castnn_runtime::maxRank)
      return llvm::createStringError(
          llvm::formatv("'{0}' has rank {1}, and inputs and outputs may have at most {2}",
                        tensor.name, tensor.shape.size(), castnn_runtime::maxRank));
    if (tensor.name != large.name || tensor.dtype != large.dtype || tensor.part != large.part ||
        tensor.shape.size() != large.shape.size())
      return llvm::createStringError(
          llvm::formatv("'{0}' has another type or rank in some variant; compile those shapes into "
                        "a bundle of their own",
                        large.name));
    for (auto [bound, size] : llvm::zip_equal(large.shape, tensor.shape))
      bound = std::max(bound, size);
    if (tensor.absentAxes != 0 && !large.absentAxes.dependsOnData())
      large.absentAxes = tensor.absentAxes;
    if (large.sizes != tensor.sizes && !large.dependsOnData())
      large.sizes = tensor.dependsOnData() ? tensor.sizes : SizeExprs();
  }
  return llvm::Error::success();
}

bool isSameDecoder(const DecoderInfo &a, const DecoderInfo &b) {
  auto isSameState = [](const StateInfo &x, const StateInfo &y) {
    return x.dtype == y.dtype && x.shape == y.shape && x.tokenAxis == y.tokenAxis &&
           x.isRewritten == y.isRewritten;
  };
  return a.capacity == b.capacity && a.fixed.size() == b.fixed.size() &&
         a.perToken.size() == b.perToken.size() &&
         std::ranges::equal(a.states, b.states, isSameState);
}

/// The first that no input has, apart from its tokens.
unsigned freeSymbol(const BundleModel &model) {
  unsigned next = 0;
  for (const BundleVariant &variant : model.variants)
    for (const TensorInfo &input : variant.inputs)
      for (const SizeExpr &size : input.sizes)
        if (size.asSymbol() && size != variant.plan->decoder->tokens)
          next = std::max(next, size.asSymbol()->symbol + 1);
  return next;
}

/// Makes axis 1 of a tensor that is 1 x tokens x ... that of a whole run.
llvm::Error spanRun(TensorInfo &tensor, const SizeExpr &tokens) {
  if (tensor.shape.size() < 2 || tensor.shape[0] != 1 || tensor.dependsOnData() ||
      tensor.absentAxes != 0 || castnn_runtime::elementBits(tensor.dtype) % 8 != 0)
    return makeError("'{0}' cannot be cut into whole bytes for each token, as --kv-cache needs",
                     tensor.name);
  if (tensor.sizes.empty())
    llvm::append_range(tensor.sizes, tensor.shape);
  tensor.sizes[1] = tokens;
  tensor.shape[1] = tokens.max();
  if (llvm::none_of(tensor.sizes, std::mem_fn(&SizeExpr::varies)))
    tensor.sizes.clear();
  return llvm::Error::success();
}

llvm::Error describeDecoder(BundleModel &model) {
  const Plan &first = *model.variants.front().plan;
  model.decoder = first.decoder ? &*first.decoder : nullptr;
  for (const BundleVariant &variant : model.variants)
    if (const std::optional<DecoderInfo> &own = variant.plan->decoder;
        own ? !model.decoder || !isSameDecoder(*own, *model.decoder) : model.decoder != nullptr)
      return makeError("the variants have different caches; compile one set of shapes or ranges");
  if (!model.decoder)
    return llvm::Error::success();

  // In a plan for one token, any axis of size 1 may pass for that of the tokens.
  model.perToken = model.decoder->perToken;
  for (const BundleVariant &variant : model.variants)
    for (size_t i = 0; i < model.perToken.size(); ++i)
      model.perToken[i] = model.perToken[i] && variant.plan->decoder->perToken[i];
  if (!llvm::is_contained(llvm::make_range(model.perToken.begin(),
                                           model.perToken.begin() + std::ssize(first.inputs)),
                          true))
    return makeError("--kv-cache needs an input of 1 x tokens");
  if (llvm::any_of(first.inputs, [](const TensorInfo &input) { return input.stateOutput; }))
    return makeError("a decoder's states must all be its session's");

  const SizeExpr tokens = SizeExpr::symbol(freeSymbol(model), {1, model.decoder->capacity});
  for (BundleVariant &variant : model.variants)
    for (auto [tensor, isPerToken] :
         llvm::zip_equal(llvm::concat<TensorInfo>(variant.inputs, variant.outputs), model.perToken))
      if (isPerToken)
        TRY(spanRun(tensor, tokens));
  return llvm::Error::success();
}

llvm::Error describeTensors(BundleModel &model) {
  TRY(describeDecoder(model));
  model.inputs = model.variants.front().inputs;
  model.outputs = model.variants.front().outputs;
  for (const BundleVariant &variant : model.variants) {
    if (!variant.plan->dictionary &&
        llvm::any_of(llvm::concat<const TensorInfo>(variant.inputs, variant.outputs), holdsStrings))
      return makeError("a model with strings needs the attribute graph.strings");
    TRY(widen(model.inputs, variant.inputs));
    TRY(widen(model.outputs, variant.outputs));
    model.arenaBytes = std::max(model.arenaBytes, variant.plan->arenaBytes);
  }
  return llvm::Error::success();
}

/// From the plans of one target.
llvm::Expected<std::vector<BundleModel>> listModels(llvm::StringRef bundleName,
                                                    llvm::ArrayRef<Plan> plans) {
  std::vector<BundleModel> models;
  for (auto [index, plan] : llvm::enumerate(plans)) {
    if (!models.empty() && models.back().name == plan.model) {
      ++models.back().planCount;
      continue;
    }
    const std::string prefix = bundleName.str() + (plan.model.empty() ? "" : "_" + plan.model);
    if (!plan.model.empty())
      TRY(checkModelName(plan.model, prefix));
    for (const BundleModel &other : models) {
      if (other.name.empty() || plan.model.empty())
        return makeError("in a bundle of several models, each needs a name");
      if (llvm::StringRef(other.name).equals_insensitive(plan.model))
        return makeError("the models '{0}' and '{1}' would have the same macros; rename one",
                         other.name, plan.model);
    }
    models.push_back({.name = plan.model, .prefix = prefix, .firstPlan = index, .planCount = 1});
  }
  return models;
}

} // namespace

bool BundleModel::hasFixedShapes() const {
  auto isFixed = [](const TensorInfo &tensor) {
    return tensor.sizes.empty() && tensor.absentAxes == 0;
  };
  return planCount == 1 && !decoder && llvm::all_of(inputs, isFixed) &&
         llvm::all_of(outputs, isFixed);
}

llvm::Expected<std::vector<BundleModel>> describeModels(llvm::StringRef bundleName,
                                                        llvm::ArrayRef<Plan> plans) {
  const llvm::ArrayRef<Plan> first =
      plans.take_while([&](const Plan &plan) { return plan.target == plans.front().target; });
  for (auto [number, plan] : llvm::enumerate(plans))
    if (const size_t index = number % first.size(); plans.size() % first.size() != 0 ||
                                                    plan.model != first[index].model ||
                                                    plan.target != plans[number - index].target)
      return makeError("each target needs the same models and sets of shapes");

  std::vector<BundleModel> models = TRY(listModels(bundleName, first));
  for (BundleModel &model : models) {
    for (auto [number, plan] : llvm::enumerate(plans))
      if (plan.model == model.name)
        model.variants.push_back({&plan, number, plan.inputs, plan.outputs});
    if (llvm::Error error = describeTensors(model))
      return model.name.empty() ? std::move(error)
                                : errorAt("model '" + model.name + "'", std::move(error));
  }
  return models;
}

void forEachStep(llvm::ArrayRef<Step> steps, llvm::function_ref<void(const Step &)> visit) {
  for (const Step &step : steps) {
    visit(step);
    for (const std::vector<Step> &body : step.bodies)
      forEachStep(body, visit);
  }
}

} // namespace castnn
