#include "targets/cpu/CpuTarget.h"

#include "compiler/expand/Expand.h"
#include "compiler/support/EmbeddedFile.h"
#include "targets/cpu/GenerateOp.h"
#include "targets/cpu/generate/VectorMath.h"
#include "targets/cpu/generate/int8/QuantizePairs.h"
#include "targets/cpu/generate/legalize/LegalizeVectors.h"
#include "targets/cpu/print/CpuPrinter.h"
#include "targets/cpu/print/KernelNeeds.h"
#include "targets/cpu/select/AmxSelection.h"
#include "targets/cpu/select/CpuSelection.h"
#include "targets/cpu/select/DepthFirstFusion.h"
#include "targets/cpu/select/PlanarLayout.h"
#include "targets/cpu/select/StoredFilters.h"
#include "targets/cpu/select/Tuning.h"
#include "targets/cpu/select/WriteSchedules.h"
#include "targets/print/KernelComments.h"

using namespace mlir;

namespace castnn {

ArrayRef<EmbeddedFile> cpuHeaders();

namespace {

constexpr StringLiteral scalarHeader = "castnn_scalar.h";

/// Adds `header` to the bundle, with those that it includes.
void addHeader(const EmbeddedFile &header, Plan &plan) {
  if (llvm::any_of(plan.sources,
                   [&](const SourceFile &source) { return source.path == header.name; }))
    return;
  plan.sources.push_back({header.name.str(), header.text.str()});
  for (const EmbeddedFile &other : cpuHeaders())
    if (header.text.contains(("#include \"" + other.name + "\"").str()))
      addHeader(other, plan);
}

class CpuTarget : public Target {
public:
  CpuTarget(CpuDescription cpu, const TargetOptions &options, TuningRecord tuning)
      : cpu(std::move(cpu)), precision(options.precision), preference{options.convAlgorithm},
        plansPerModel(options.plansPerModel), tuning(std::move(tuning)) {}

  StringRef name() const override { return cpu.name; }
  graph::TargetAttr describe(MLIRContext *context) const override {
    return graph::TargetAttr::get(context, cpu.name, precision, /*device=*/nullptr);
  }

  void select(func::FuncOp model) const override {
    cpu::lowerPrecision(model, precision, cpu.isa, preference);
    cpu::selectAmx(model, precision, cpu.isa, preference);
    model.walk([&](graph::ProducerOp op) {
      if (isHeavyOp(op) && !cpu::runsOnAmx(op))
        cpu::selectAlgorithm(op, cpu.isa, preference);
    });
    if (preference.request.isAuto())
      cpu::choosePlanarLayers(model, cpu.isa);
    cpu::fuseGroups(model, cpu.isa);
    cpu::applyTuning(model, tuning, cpu.isa, preference);
    cpu::storeFilters(model, plansPerModel, cpu.isa);
  }
  Attribute defaultSchedule(Operation *op) const override {
    if (Attribute onAmx = cpu::defaultAmxSchedule(op, cpu.isa))
      return onAmx;
    return cpu::whyAlgorithmFails(op, cpu.isa) ? nullptr : cpu::scheduleFor(op, cpu.isa);
  }
  std::vector<std::string> variantsToTune(Operation *op) const override {
    return cpu::variantsOf(op, cpu.isa, preference);
  }

  LogicalResult generate(Operation *op, PlanBuilder &plan) const override {
    return cpu::generateOp(op, cpu.isa, plan);
  }
  void legalize(Operation *kernel) const override {
    fuseRounding(kernel);
    expandVectorMath(kernel);
    legalizeVectors(kernel);
    if (cpu.quantizesPairs)
      cpu::quantizeInPairs(kernel);
  }

  LogicalResult print(ModuleOp module, StringRef prefix, Plan &plan) const override {
    KernelComments comments(module);
    std::vector<std::string> kernels;
    std::vector<std::string> keepingDenormals;

    bool usesDot = usesBf16Dot(module);
    bool mayHaveDot = cpu.isa.int8().hasFallback || !cpu.isa.extensions.empty();
    for (func::FuncOp kernel : module.getOps<func::FuncOp>()) {
      std::string symbol = (prefix + kernel.getName()).str();
      FailureOr<std::string> text = CpuPrinter(usesDot || cpu.isa.hasAmx).print(kernel, symbol);
      if (failed(text))
        return failure();
      bool isApart = cpu.vectorsFlushDenormals && graph::keepsDenormals(kernel);
      (isApart ? keepingDenormals : kernels)
          .push_back("\n" + comments.on(kernel) + *text + entryFor(kernel, symbol, mayHaveDot));
    }
    StringRef header = usesVectors(module) ? cpu.header : scalarHeader;
    std::string include = ("#include \"" + header + "\"\n").str();
    addKernelFiles(kernels, prefix + "kernels_", include, plan);
    addKernelFiles(keepingDenormals, prefix + "denormal_kernels_",
                   "#define CASTNN_KEEP_DENORMALS\n" + include, plan);
    addHeader(
        *llvm::find_if(cpuHeaders(), [&](const EmbeddedFile &file) { return file.name == header; }),
        plan);
    plan.architecture = cpu.architecture;
    plan.requiredFeatures = cpu.features;
    for (const GemmInstruction &instruction : cpu.isa.instructions) {
      bool isUsed = instruction.takesIntegers() ? usesInt8Dot(module)
                                                : instruction.lhs == Element::F32 || usesDot;
      if (isUsed && !instruction.feature.empty() && !instruction.hasFallback)
        plan.requiredFeatures.emplace_back(instruction.feature);
    }
    if (!cpu.float16Feature.empty() && convertsFloat16Vectors(module))
      plan.requiredFeatures.emplace_back(cpu.float16Feature);
    return success();
  }

private:
  /// Without the comments before it, so that the names of nodes do not decide a kernel's file.
  static int64_t codeBytes(StringRef kernel) {
    while (kernel.ltrim().starts_with("//"))
      kernel = kernel.ltrim().split('\n').second;
    return std::ssize(kernel.ltrim());
  }

  /// Spreads the kernels over files of about one size, which compile side by side.
  void addKernelFiles(ArrayRef<std::string> kernels, const Twine &stem, StringRef preamble,
                      Plan &plan) const {
    constexpr int64_t bytesPerFile = 150'000;
    int64_t total = 0;
    for (const std::string &kernel : kernels)
      total += codeBytes(kernel);
    int64_t files = ceilDiv(total, bytesPerFile);
    int64_t written = 0;
    int64_t started = 0;
    for (const std::string &kernel : kernels) {
      if (written * files >= started * total)
        plan.sources.push_back({(stem + Twine(started++) + ".cpp").str(),
                                ("// Kernels for " + cpu.name + ".\n" + preamble).str()});
      plan.sources.back().text += kernel;
      written += codeBytes(kernel);
    }
  }

  CpuDescription cpu;
  Precision precision;
  ConvPreference preference;
  int64_t plansPerModel;
  TuningRecord tuning;
};

} // namespace

llvm::Expected<std::unique_ptr<Target>> createCpuTarget(CpuDescription description,
                                                        const TargetOptions &options) {
  llvm::Expected<TuningRecord> tuning = loadTuningRecordFor(description.name, options.tuningRecord);
  if (!tuning)
    return tuning.takeError();
  // Those for 16-bit floats round the activations.
  llvm::erase_if(description.isa.extensions, [&](const GemmInstruction &extension) {
    return (extension.lhs == Element::BF16 && options.precision != Precision::Bf16) ||
           (extension.lhs == Element::F16 && options.precision != Precision::Fp16);
  });
  return std::make_unique<CpuTarget>(std::move(description), options, std::move(*tuning));
}

} // namespace castnn
