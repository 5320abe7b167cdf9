// `castnn devices`: lists what this machine can run models on, and tries a model on each device.
#include "compiler/support/Errors.h"
#include "compiler/support/JsonFile.h"
#include "runtime/castnn_cpu_features.h"
#include "targets/opencl/host/Devices.h"
#include "targets/opencl/host/LocalSession.h"
#include "tools/castnn/Subcommand.h"
#include "tools/castnn/common/ModelOptions.h"
#include "tools/castnn/common/Terminal.h"
#include "tools/castnn/execute/Plans.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/TargetParser/Host.h"

namespace castnn::cli {
namespace {

using opencl::DeviceInfo;
using opencl::ListedDevice;

struct Machine {
  std::string cpu = llvm::sys::getHostCPUName().str(), nativeTarget;
  std::vector<std::string> instructionSets;
  /// With a model, a device's obstacle is the reason why that model does not run on it.
  std::vector<ListedDevice> devices;
  std::string whyNoDevice;
  bool hasModel = false;
};

std::vector<std::string> instructionSets() {
  const castnn_runtime::CpuFeatures features;
  std::vector<std::string> present;
  for (const char *name :
       {"sse4.2", "avx", "avx2", "fma", "f16c", "avxvnni", "avx512f", "avx512bw", "avx512vnni",
        "avx512bf16", "amx-int8", "amx-bf16", "simd", "dotprod", "fp16", "i8mm", "bf16"})
    if (features.has(name))
      present.emplace_back(name);
  return present;
}

llvm::StringRef kindOf(const DeviceInfo &device) {
  namespace cl = castnn_runtime::cl;
  return device.type & cl::typeGpu ? "gpu" : device.type & cl::typeCpu ? "cpu" : "other";
}

/// Creates a session, as a bundle would: the memory is allocated, and the kernels are built.
std::string obstacleTo(const Plans &model, size_t device) {
  const std::string number = std::to_string(device);
  castnn_options options = CASTNN_OPTIONS_INIT;
  options.opencl_device = number.c_str();
  for (const Plan &plan : model.plans)
    if (const opencl::LocalSession session(plan, model.weights, options); session.status())
      return session.message();
  return "";
}

llvm::json::Value toJson(const Machine &machine) {
  llvm::json::Array devices;
  for (const auto &[info, obstacle, isDefault] : machine.devices) {
    llvm::json::Object device{{"name", jsonText(info.name)},
                              {"platform", jsonText(info.platformName)},
                              {"kind", kindOf(info)},
                              {"version", jsonText(info.version)},
                              {"language", jsonText(info.languageVersion)},
                              {"driver", jsonText(info.driverVersion)},
                              {"compute_units", info.computeUnits},
                              {"max_group_size", info.groupLimit()},
                              {"local_bytes", info.localBytes},
                              {"max_buffer_bytes", info.maxBufferBytes},
                              {"global_bytes", info.globalBytes},
                              {"max_parameter_bytes", info.maxParameterBytes},
                              {"float64", info.hasDoubles},
                              {"int64", info.hasLongs},
                              {"default", isDefault},
                              {machine.hasModel ? "runs_model" : "usable", obstacle.empty()},
                              {"profile", toJson(opencl::profileOf(info))}};
    if (!obstacle.empty())
      device["why_not"] = jsonText(obstacle);
    devices.push_back(std::move(device));
  }
  llvm::json::Object cpu{{"name", machine.cpu},
                         {"target", machine.nativeTarget},
                         {"instruction_sets", jsonTexts(machine.instructionSets)}};
  if (machine.hasModel)
    cpu["runs_model"] = true;
  llvm::json::Object result{{"cpu", std::move(cpu)}, {"opencl", std::move(devices)}};
  if (!machine.whyNoDevice.empty())
    result["why_no_opencl"] = jsonText(machine.whyNoDevice);
  return result;
}

void printText(llvm::raw_ostream &out, const Machine &machine) {
  auto row = [&](llvm::StringRef label, const llvm::Twine &text) {
    out << "  " << llvm::left_justify(label, 18) << printable(text.str()) << '\n';
  };
  out << "CPU: " << machine.cpu << '\n';
  row("instruction sets", llvm::join(machine.instructionSets, " "));
  row("native target", machine.nativeTarget);
  if (machine.hasModel)
    row("the model", "runs");
  if (machine.devices.empty())
    out << "\nOpenCL: " << machine.whyNoDevice << '\n';
  for (const auto &[number, device] : llvm::enumerate(machine.devices)) {
    const DeviceInfo &info = device.info;
    out << "\nOpenCL device " << number << ": " << printable(info.name)
        << (device.isDefault ? " (the default)\n" : "\n");
    row("kind", kindOf(info) + ", " + llvm::Twine(info.computeUnits) + " compute units");
    row("platform", llvm::Twine(info.platformName) + ", driver " + info.driverVersion);
    row("version", info.version);
    row("language", llvm::Twine(info.languageVersion) + (info.hasDoubles ? ", with" : ", without") +
                        " float64" + (info.hasLongs ? "" : ", without int64"));
    row("parameters", "up to " + llvm::Twine(info.maxParameterBytes) + " bytes for a kernel");
    row("work-groups", "up to " + llvm::Twine(info.groupLimit()) + " work-items and " +
                           formatBytes(double(info.localBytes)) + " of local memory");
    row("memory", formatBytes(double(info.globalBytes)) + ", up to " +
                      formatBytes(double(info.maxBufferBytes)) + " in one buffer");
    if (machine.hasModel || !device.obstacle.empty())
      row(machine.hasModel ? "the model" : "any model",
          device.obstacle.empty() ? "runs" : "does not run: " + device.obstacle);
  }
}

class DevicesCommand : public Subcommand {
  Help help() const override {
    return {"[MODEL]", "List the CPU and the OpenCL devices, and say where a model runs.",
            "castnn devices resnet50.onnx"};
  }

  void addOptions() override { model.addTo(table); }

  llvm::Error run(llvm::ArrayRef<llvm::StringRef> operands) override {
    Machine machine{.nativeTarget = TRY(createTarget("native"))->name().str(),
                    .instructionSets = instructionSets(),
                    .hasModel = !operands.empty()};
    if (llvm::Error error = opencl::listDevices().moveInto(machine.devices))
      machine.whyNoDevice = toString(std::move(error));
    if (machine.hasModel) {
      TRY(checkOneOperand(operands, "model"));
      const CompileOptions options = TRY(model.forModel(operands[0]));
      const Plans plans =
          TRY(compileToPlans(options, *TRY(createTarget("opencl", options.target))));
      for (auto [number, device] : llvm::enumerate(machine.devices)) {
        showProgress("Trying " + llvm::StringRef(device.info.name));
        if (device.obstacle.empty())
          device.obstacle = obstacleTo(plans, number);
      }
      clearProgress();
    }
    if (json)
      printJson(toJson(machine));
    else
      printText(llvm::outs(), machine);
    return llvm::Error::success();
  }

  ModelOptions model;
};

} // namespace

std::unique_ptr<Subcommand> makeDevicesCommand() { return std::make_unique<DevicesCommand>(); }

} // namespace castnn::cli
