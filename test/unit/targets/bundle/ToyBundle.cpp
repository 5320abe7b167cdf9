// The toy plans' kernels and steps, and helpers for folders.
#include "test/unit/targets/bundle/ToyBundle.h"

#include "llvm/Support/FileSystem.h"

#include <dlfcn.h>
#include <fstream>
#include <gtest/gtest.h>
#include <numeric>

namespace castnn::toy {
namespace {

constexpr const char *kernels = R"(#include "castnn_kernel.h"
#define KERNEL(name) extern "C" CASTNN_HIDDEN void toy_##name(const castnn_call *call, ptrdiff_t task)
#define FLOATS(i) static_cast<float *>(castnn_argument(call, i))
#define INTS(i) static_cast<int32_t *>(castnn_argument(call, i))
#define SIZES(i) static_cast<int64_t *>(castnn_argument(call, i))

KERNEL(multiply) {
  auto *scratch = static_cast<volatile float *>(castnn_scratch(call));
  if (reinterpret_cast<uintptr_t>(scratch) % 64 != 0)
    castnn_fault(call, CASTNN_FAULT_VALUE);
  scratch[24] = FLOATS(0)[task];
  FLOATS(2)[task] = scratch[24] * FLOATS(1)[0];
}
KERNEL(copy) { FLOATS(1)[task] = FLOATS(0)[task]; }
KERNEL(add) { FLOATS(2)[task] = FLOATS(0)[task] + FLOATS(1)[0]; }

KERNEL(begin) {
  SIZES(1)[task] = 0;
  INTS(2)[0] = INTS(0)[1];
  if (INTS(0)[2])
    castnn_fault(call, INTS(0)[2]);
}
KERNEL(push_1) { INTS(0)[SIZES(1)[task]++] = 1; }
KERNEL(push_2) { INTS(0)[SIZES(1)[task]++] = 2; }
KERNEL(push_10) { INTS(0)[SIZES(1)[task]++] = 10; }
KERNEL(count_down) { --INTS(0)[task]; }
)";

constexpr float three = 3, one = 1;

BufferRef weightOf(WeightPool &pool, const float &value) {
  return {.space = MemorySpace::Weights,
          .offset = pool.add({reinterpret_cast<const char *>(&value), sizeof value})};
}

Step launch(const std::string &kernel, std::vector<BufferRef> arguments, int64_t tasks = 1,
            int64_t operation = 0) {
  return {.launch = {"toy_" + kernel, std::move(arguments), {tasks}, {}, operation}};
}

constexpr BufferRef input{.space = MemorySpace::Input}, output{.space = MemorySpace::Output};

} // namespace

Plan affinePlan(WeightPool &pool, int64_t size, const std::string &target) {
  const BufferRef arena{.space = MemorySpace::Arena, .offset = 64};
  const BufferRef opBuffer{.space = MemorySpace::OpWorkspace};
  return {.target = target,
          .inputs = {{.name = "x", .dtype = CASTNN_FLOAT32, .shape = {size}, .stateOutput = 0}},
          .outputs = {{.name = "y", .dtype = CASTNN_FLOAT32, .shape = {size}}},
          .arenaBytes = 64 + 4 * size,
          .opWorkspaceBytes = 4 * size,
          .scratchBytes = 100,
          .steps = {launch("multiply", {input, weightOf(pool, three), opBuffer}, size),
                    launch("copy", {opBuffer, arena}, size),
                    launch("add", {arena, weightOf(pool, one), output}, size, 1)},
          .operations = {{"mul_0", {"Mul"}, "map"}, {"add_1", {"Add"}, "map"}},
          .sources = {{"toy_kernels.cpp", kernels}}};
}

Plan controlPlan() {
  const BufferRef length{.offset = 0}, counter{.offset = 64};
  auto push = [&](const char *value) {
    return launch(std::string("push_") + value, {output, length});
  };
  const Step choice{.kind = Step::Kind::Choice, .bodies = {{push("10")}, {launch("absent", {})}}};
  const SizeExpr count = SizeExpr::symbol(firstDataSymbol, {0, 5});
  // The rows of the input and the output, the output's absent axes, and the symbol.
  SizeExprs sizes(18);
  sizes[0] = 3;
  sizes[8] = sizes[17] = count;
  return {
      .target = "generic",
      .inputs = {{.name = "command", .dtype = CASTNN_INT32, .shape = {3}}},
      .outputs = {{.name = "list", .dtype = CASTNN_INT32, .shape = {5}, .sizes = {count}}},
      .arenaBytes = 68,
      .steps = {launch("begin", {input, length, counter}, 1, 1),
                launch("push_1", {output, length}, 0),
                {.kind = Step::Kind::If, .operand = input, .bodies = {{push("1")}, {push("2")}}},
                {.kind = Step::Kind::Loop,
                 .operand = counter,
                 .trips = 4,
                 .bodies = {{choice, launch("count_down", {counter})}}},
                {.kind = Step::Kind::Bind, .operand = length}},
      .operations = {{"push", {}, "map"}, {"begin", {"Gather \"7\"", "Cast"}, "map"}},
      .sources = {{"toy_kernels.cpp", kernels}},
      .sizes = sizes,
      .bindings = {{{count}, 17}}};
}

TemporaryFolder::TemporaryFolder() {
  llvm::SmallString<128> made;
  EXPECT_FALSE(llvm::sys::fs::createUniqueDirectory("castnn-test", made));
  path = made.c_str();
}

TemporaryFolder::~TemporaryFolder() { std::filesystem::remove_all(path); }

std::string tryWrite(const BundleOptions &options, llvm::ArrayRef<Plan> plans,
                     const WeightPool &pool) {
  return llvm::toString(writeBundle(options, plans, pool));
}

std::string readFile(const std::filesystem::path &path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

void writeFile(const std::filesystem::path &path, const std::string &text) {
  std::ofstream(path, std::ios::binary) << text;
}

std::map<std::string, std::string> snapshot(const std::filesystem::path &folder) {
  std::map<std::string, std::string> files;
  for (const auto &entry : std::filesystem::recursive_directory_iterator(folder))
    files[entry.path().lexically_relative(folder)] = entry.is_directory() ? "" : readFile(entry);
  return files;
}

Library::Library(llvm::ArrayRef<Plan> plans, const WeightPool &pool, BundleOptions options)
    : handle(nullptr, dlclose) {
  options.name = "toy";
  options.folder = folder.path;
  options.cxxflags = "-Wall -Wextra -Werror";
  EXPECT_EQ(tryWrite(options, plans, pool), "");
  handle.reset(dlopen((folder.path / "libtoy.so").c_str(), RTLD_NOW));
  if (!handle)
    llvm::report_fatal_error(dlerror(), false);
}

void *Library::find(const std::string &symbol) const { return dlsym(handle.get(), symbol.c_str()); }

bool Session::computesAffine(int64_t size) const {
  std::vector<float> x(size), y(size), expected(size);
  std::iota(x.begin(), x.end(), 0.0F);
  std::ranges::transform(x, expected.begin(), [](float value) { return 3 * value + 1; });
  castnn_tensor result = tensorOf(y);
  return run(tensorOf(x), result) == CASTNN_OK && y == expected;
}

} // namespace castnn::toy
