// What the compiler hands to the bundle writer: plans over one pool of weights. Free of MLIR.
#pragma once

#include "compiler/support/Metadata.h"
#include "compiler/support/SizeExpr.h"
#include "dialects/enums/MemorySpace.h"
#include "dialects/enums/PortPart.h"
#include "targets/bundle/Architecture.h"

#include "llvm/ADT/STLExtras.h"

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace castnn {

class BackendWriter;

/// The memory behind one kernel argument.
struct BufferRef {
  MemorySpace space = MemorySpace::Arena;
  /// Which input, output or state; otherwise 0.
  int64_t index = 0;
  /// Where the argument points, in bytes from the start of the space.
  int64_t offset = 0;
  /// The allocation around `offset` that the kernel may touch, which a device that splits a space
  /// over several buffers must keep whole.
  int64_t allocationOffset = 0;
  int64_t allocationBytes = 0;
};

struct Launch {
  /// The kernel's symbol in the plan's sources.
  std::string kernel;
  std::vector<BufferRef> arguments;
  /// On a CPU, one number: the task count. On OpenCL, the work-items in each dimension.
  std::vector<int64_t> grid;
  /// OpenCL's work-group size; empty when any size will do.
  std::vector<int64_t> group;
  /// Index into `Plan::operations`.
  int64_t operation = 0;
  /// On a CPU, where a run flushes them otherwise.
  bool keepsDenormals = false;
  /// Where in the table of sizes a run's grid starts, if `grid` is only its bound.
  std::optional<int64_t> gridSlot;
};

struct Step {
  enum class Kind : uint8_t {
    Launch,
    /// Runs `bodies[0]` if the byte at `operand` is not zero, else `bodies[1]`.
    If,
    /// Runs `bodies[0]` `trips` times, stopping before a trip at which `operand` is zero.
    Loop,
    /// `bodies` give the same result, the best first; the runtime takes one that fits the device.
    Choice,
    /// Gives the symbol of `binding` the int64 at `operand`.
    Bind,
    /// Gives the symbols of `binding` random bits.
    Draw,
  };
  Kind kind = Kind::Launch;
  Launch launch;
  std::optional<BufferRef> operand;
  int64_t trips = 0;
  std::vector<std::vector<Step>> bodies;
  /// The entry of the table of sizes that has a run's trips, if `trips` is only their bound.
  std::optional<int64_t> tripsSlot;
  /// Index into `Plan::bindings`.
  int64_t binding = 0;
};

/// One fused operation of the graph: an entry of the manifest's `kernels`.
struct OperationInfo {
  std::string name;
  /// The ONNX nodes it came from. Text from the model: escape it wherever it is printed.
  std::vector<std::string> nodes;
  std::string algorithm;
  int64_t flops = 0;
  int64_t bytesMoved = 0;
  /// It does the work of a bound, though the size there varies.
  bool isAtBound = false;
};

/// The class that a column stands for.
using Label = std::variant<int64_t, std::string>;

struct TensorInfo {
  /// Whether its shape is known only after a run.
  bool dependsOnData() const {
    return absentAxes.dependsOnData() || llvm::any_of(sizes, std::mem_fn(&SizeExpr::dependsOnData));
  }

  /// Text from the model: escape it wherever it is printed.
  std::string name;
  /// ONNX's `TensorProto.DataType`.
  int32_t dtype = 0;
  /// Upper bounds where `sizes` is set.
  std::vector<int64_t> shape;
  /// For an input: the output that may be the same buffer.
  std::optional<int64_t> stateOutput;
  /// Empty unless one of them varies.
  SizeExprs sizes;
  /// For an output whose rank varies: a bit for each axis of size 1 that it lacks in a run.
  SizeExpr absentAxes;
  /// If it belongs to a sequence or an optional.
  std::optional<PortPart> part;
  /// For an output that stands for a ZipMap. Text from the model, as the next is.
  std::vector<Label> labels;
  /// For an input that is the keys or the values of a map, the name of that.
  std::string map;
};

/// The model is valid only where `margin` is not negative.
struct SizeRequirement {
  SizeExpr margin;
  /// Text from the model: escape it wherever it is printed.
  std::string reason;
};

/// Data symbols that get their values in one step.
struct Binding {
  SizeExprs symbols;
  /// Where they are in the table of sizes.
  int64_t slot = 0;
  /// Text from the model, for messages: the node, and the value whose `--bound` applies, if any.
  std::string node;
  std::optional<std::string> bounded;
};

/// A `#graph.state`. In `MemorySpace::State` its number is the `BufferRef`'s index.
struct StateInfo {
  /// Text from the model: escape it wherever it is printed.
  std::string name;
  int32_t dtype = 0;
  std::vector<int64_t> shape;
  std::optional<int64_t> tokenAxis;
  bool isRewritten = false;
};

/// A `#graph.decoder`.
struct DecoderInfo {
  int64_t capacity = 0;
  SizeExpr length;
  SizeExpr tokens;
  std::vector<bool> perToken;
  SizeExprs fixed;
  std::vector<StateInfo> states;
};

/// The strings that a plan knows.
struct DictionaryInfo {
  /// In the pool of weights.
  int64_t offset = 0;
  /// Some of them, for made-up inputs. Text from the model: escape it wherever it is printed.
  std::vector<std::string> examples;
};

struct SourceFile {
  /// Relative to the bundle's folder.
  std::string path;
  std::string text;
  /// Set in a bundle's file of kernels, if they are for one architecture.
  const Architecture *architecture = nullptr;
};

/// A kernel that the device's driver builds when a session is created.
struct DeviceKernel {
  std::string name;
  std::string source;
  /// Zero if any size of work-group will do.
  int64_t groupSize = 0;
  int64_t localBytes = 0;
  bool needsDoubles = false;
  bool reportsFaults = false;
  /// It has 64-bit integers.
  bool needsLongs = false;
  bool needsTensorCores = false;
  /// It computes in fp16.
  bool needsHalves = false;
  bool needsWarpgroups = false;
};

/// A model compiled for one target and one set of input shapes, or of their ranges.
struct Plan {
  std::string target;
  /// In a bundle of named models, the one that this plan runs.
  std::string model;
  std::optional<DecoderInfo> decoder;
  /// Null if its code suits any.
  const Architecture *architecture = nullptr;
  /// Writes the plan's tables and host code. Null for a CPU.
  const BackendWriter *backend = nullptr;
  /// CPU features that `create` must find, named as GCC's `target` attribute names them.
  std::vector<std::string> requiredFeatures;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  int64_t arenaBytes = 0;
  int64_t opWorkspaceBytes = 0;
  /// The most that one task needs for itself.
  int64_t scratchBytes = 0;
  std::vector<Step> steps;
  std::vector<OperationInfo> operations;
  /// Kernel sources and the headers they include. Plans may repeat a file, with the same text.
  std::vector<SourceFile> sources;
  /// On OpenCL, in place of `sources`: the text that starts each program, and the kernels.
  std::string devicePrelude;
  std::vector<DeviceKernel> deviceKernels;
  /// Where sizes vary, the table that the host works out, as `int32`. It starts with the sizes of
  /// each input and output in turn, in rows of `maxRank`, and then each output's `absentAxes`.
  SizeExprs sizes;
  std::vector<SizeRequirement> requirements;
  /// In the order of their steps.
  std::vector<Binding> bindings;
  /// If an input or an output holds strings.
  std::optional<DictionaryInfo> dictionary;
  Metadata metadata;
};

} // namespace castnn
