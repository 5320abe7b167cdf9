// The C API of bundles made from hand-written plans.
#include "test/unit/targets/bundle/ToyBundle.h"

#include <cfenv>
#include <gmock/gmock.h>
#include <thread>

namespace castnn::toy {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr int64_t size = 1000;

const Library &affine() {
  static WeightPool pool;
  static const Library library({affinePlan(pool, size)}, pool);
  return library;
}

const Library &control() {
  static const Library library({controlPlan()}, WeightPool());
  return library;
}

/// Two shapes for three targets: one for another architecture, and one that no CPU can run.
const Library &several() {
  static WeightPool pool;
  static const Library library = [] {
    std::vector<Plan> plans;
    for (const char *target : {"x86-future", "arm-future", "generic"})
      for (const int64_t length : {1, 5}) {
        plans.push_back(affinePlan(pool, length, target));
        if (plans.back().target != "generic") {
          plans.back().requiredFeatures = {"telepathy"};
          plans.back().architecture =
              plans.back().target == "x86-future" ? &x86Architecture : &aarch64Architecture;
          plans.back().sources.clear();
        }
      }
    return Library(plans, pool, {.weights = BundleOptions::Weights::External});
  }();
  return library;
}

castnn_options withThreads(int32_t threads) {
  castnn_options options = CASTNN_OPTIONS_INIT;
  options.threads = threads;
  return options;
}

ptrdiff_t threadsInProcess() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

struct ScopedVariable {
  ScopedVariable(const char *name, const std::string &value) : name(name) {
    setenv(name, value.c_str(), 1);
  }
  ~ScopedVariable() { unsetenv(name); }
  const char *name;
};

TEST(Api, RunsOnAnyNumberOfThreads) {
  for (const int32_t threads : {0, 1, 2, 7, 64}) {
    const Session session(affine(), withThreads(threads));
    ASSERT_EQ(session.created, CASTNN_OK) << session.error();
    for (int run = 0; run < 20; ++run)
      ASSERT_TRUE(session.computesAffine(size)) << threads;
    EXPECT_EQ(session.error(), "");
  }
}

TEST(Api, DescribesTheModel) {
  const auto *info = several().call<const castnn_model_info *>("info");
  EXPECT_STREQ(info->name, "toy");
  EXPECT_STREQ(info->target, "x86-future");
  EXPECT_EQ(info->weight_bytes, 128U);
  EXPECT_STREQ(info->inputs[0].name, "x");
  EXPECT_EQ(info->inputs[0].max_bytes, 20U);
  EXPECT_EQ(info->inputs[0].state_output, 0);
  ASSERT_EQ(info->variant_count, 6U);
  EXPECT_STREQ(info->variants[4].target, "generic");
  EXPECT_EQ(info->variants[4].outputs[0].dims[0], 1);
}

TEST(Api, HasATypedRunOnlyWhereShapesAreFixed) {
  std::vector<float> x(size, 2), y(size);
  const Session session(affine());
  EXPECT_EQ(affine().call<castnn_status>("run", session.handle, x.data(), y.data()), CASTNN_OK);
  EXPECT_THAT(y, testing::Each(7));
  EXPECT_EQ(several().find("toy_run"), nullptr);
  EXPECT_EQ(control().find("toy_run"), nullptr);
  EXPECT_EQ(affine().find("toy_multiply"), nullptr);
}

TEST(Api, AcceptsNull) {
  void *session = nullptr;
  affine().call<void>("destroy", session);
  EXPECT_STRNE(affine().call<const char *>("error", session), "");
  EXPECT_EQ(affine().call<castnn_status>("run", session, session, session),
            CASTNN_INVALID_ARGUMENT);
  EXPECT_EQ(affine().call<castnn_status>("create", session, session), CASTNN_INVALID_ARGUMENT);
  EXPECT_EQ(affine().call<castnn_status>("create", nullptr, &session), CASTNN_OK);
  affine().call<void>("destroy", session);
}

TEST(Api, ChecksTensorsAndStaysUsable) {
  const Session session(affine());
  std::vector<float> x(size), y(size);
  auto expect = [&](castnn_status status, const char *message, auto change) {
    castnn_tensor input = tensorOf(x), output = tensorOf(y);
    change(input, output);
    EXPECT_EQ(session.run(input, output), status);
    EXPECT_THAT(session.error(), HasSubstr(message));
    EXPECT_TRUE(session.computesAffine(size));
  };
  expect(CASTNN_TYPE_MISMATCH, "'x' has type int64 (7), and must have float32",
         [](auto &in, auto &) { in.dtype = CASTNN_INT64; });
  expect(CASTNN_TYPE_MISMATCH, "unknown (-5)", [](auto &in, auto &) { in.dtype = -5; });
  expect(CASTNN_SHAPE_MISMATCH, "'x' has shape [999], and was compiled for [1000]",
         [](auto &in, auto &) { in.dims[0] = 999; });
  expect(CASTNN_SHAPE_MISMATCH, "rank 900", [](auto &in, auto &) { in.rank = 900; });
  expect(CASTNN_BUFFER_TOO_SMALL, "input 'x' has 3999", [](auto &in, auto &) { --in.bytes; });
  expect(CASTNN_BUFFER_TOO_SMALL, "output 'y' has 3999", [](auto &, auto &out) { --out.bytes; });
  expect(CASTNN_INVALID_ARGUMENT, "'x' is null", [](auto &in, auto &) { in.data = nullptr; });
  expect(CASTNN_INVALID_ARGUMENT, "'y' is null", [](auto &, auto &out) { out.data = nullptr; });
  expect(CASTNN_INVALID_ARGUMENT, "'y' overlaps input 'x'",
         [&](auto &, auto &out) { out.data = &x.back(); });
  expect(CASTNN_OK, "", [](auto &in, auto &out) { out.data = in.data; });

  EXPECT_EQ(affine().call<castnn_status>("run_tensors", session.handle, nullptr, size_t{0}, nullptr,
                                         size_t{1}),
            CASTNN_INVALID_ARGUMENT);
  EXPECT_THAT(session.error(), HasSubstr("got 0 inputs"));
}

TEST(Api, RefusesToShareABufferThatIsNoState) {
  std::vector<int32_t> both(5);
  castnn_tensor input = tensorOf(both), output = input;
  input.dims[0] = 3;
  EXPECT_EQ(Session(control()).run(input, output), CASTNN_INVALID_ARGUMENT);
}

TEST(Api, BranchesLoopsAndReportsSizes) {
  const Session session(control());
  auto run = [&](std::vector<int32_t> command) {
    std::vector<int32_t> list(5);
    castnn_tensor output = {list.data(), 20};
    EXPECT_EQ(session.run(tensorOf(command), output), CASTNN_OK);
    EXPECT_EQ(output.dtype, CASTNN_INT32);
    EXPECT_EQ(output.rank, 1);
    list.resize(output.dims[0]);
    return list;
  };
  EXPECT_THAT(run({1, 0, 0}), ElementsAre(1));
  EXPECT_THAT(run({0, 2, 0}), ElementsAre(2, 10, 10));
  EXPECT_THAT(run({1, 9, 0}), ElementsAre(1, 10, 10, 10, 10));
}

TEST(Api, StopsAtAFaultAndNamesIt) {
  const Session session(control());
  const castnn_status statuses[] = {CASTNN_OK, CASTNN_INDEX_OUT_OF_RANGE, CASTNN_BOUND_EXCEEDED,
                                    CASTNN_INVALID_VALUE};
  for (const int32_t fault : {1, 2, 3, 0}) {
    std::vector<int32_t> command = {1, 0, fault}, list(5);
    castnn_tensor output = tensorOf(list);
    EXPECT_EQ(session.run(tensorOf(command), output), statuses[fault]);
    EXPECT_EQ(list[0], fault ? 0 : 1);
    EXPECT_EQ(session.error().starts_with("kernel begin (Gather \"7\", Cast): "), fault != 0);
  }
}

TEST(Api, ReadsOptionsOfOlderAndNewerReleases) {
  castnn_options older = withThreads(2);
  older.size = offsetof(castnn_options, workspace);
  older.target = "beyond the size, so never read";
  EXPECT_TRUE(Session(affine(), older).computesAffine(size));

  struct {
    castnn_options options = CASTNN_OPTIONS_INIT;
    char appended[64] = "unknown";
  } newer;
  newer.options.size = sizeof newer;
  EXPECT_TRUE(Session(affine(), newer.options).computesAffine(size));
}

TEST(Api, AFailedSessionKeepsItsMessage) {
  for (const castnn_options &options : {castnn_options{}, withThreads(-1)}) {
    const Session session(affine(), options);
    EXPECT_EQ(session.created, CASTNN_INVALID_ARGUMENT);
    EXPECT_FALSE(session.computesAffine(size));
    EXPECT_NE(session.error(), "");
  }
}

TEST(Api, StartsOnlyUsefulThreads) {
  affine(), control();
  const ptrdiff_t before = threadsInProcess();
  const Session serial(control(), withThreads(8));
  EXPECT_LE(threadsInProcess(), before);

  const ScopedVariable variable("CASTNN_NUM_THREADS", "5");
  auto bytesFor = [](int32_t threads) {
    const castnn_options options = withThreads(threads);
    return affine().call<size_t>("workspace_bytes", &options);
  };
  EXPECT_EQ(bytesFor(0), bytesFor(5));
  EXPECT_LT(bytesFor(4), bytesFor(5));
  EXPECT_EQ(bytesFor(size), bytesFor(size + 1));
}

TEST(Api, RefusesAThreadCountThatIsNoNumber) {
  const ScopedVariable variable("CASTNN_NUM_THREADS", "many");
  EXPECT_THAT(Session(affine()).error(), HasSubstr("CASTNN_NUM_THREADS"));
  EXPECT_EQ(Session(affine(), withThreads(1)).created, CASTNN_OK);
}

TEST(Api, StaysInsideTheCallersWorkspace) {
  for (const int32_t threads : {1, 3})
    for (const size_t skew : {0, 1, 63}) {
      castnn_options options = withThreads(threads);
      options.workspace_bytes = affine().call<size_t>("workspace_bytes", &options);
      std::vector<char> memory(skew + options.workspace_bytes + 64, 'x');
      options.workspace = &memory[skew];
      EXPECT_TRUE(Session(affine(), options).computesAffine(size));
      EXPECT_EQ(std::string(memory.end() - 64, memory.end()), std::string(64, 'x'));
      EXPECT_EQ(std::string(memory.data(), skew), std::string(skew, 'x'));

      options.threads = 0;
      EXPECT_TRUE(Session(affine(), options).computesAffine(size));
      options.threads = threads;
      for (const size_t bytes : {options.workspace_bytes - 1, size_t{10}}) {
        options.workspace_bytes = bytes;
        const Session session(affine(), options);
        EXPECT_EQ(session.created, CASTNN_BUFFER_TOO_SMALL);
        EXPECT_THAT(session.error(), HasSubstr("workspace has"));
      }
    }
}

TEST(Api, TheHeaderGivesTheWorkspaceOfOneThread) {
  const castnn_options options = withThreads(1);
  const auto bytes = affine().call<size_t>("workspace_bytes", &options);
  EXPECT_THAT(readFile(affine().folder.path / "toy.h"),
              HasSubstr("#define TOY_WORKSPACE_BYTES " + std::to_string(bytes) + "\n"));
}

TEST(Api, RunsOnTheCallersParallelFor) {
  castnn_parallel_for *const backwards = [](void *calls, int32_t count, auto task, void *context) {
    for (; count > 0; ++*static_cast<int *>(calls))
      task(context, --count);
  };
  castnn_parallel_for *const spawning = [](void *calls, int32_t count, auto task, void *context) {
    std::vector<std::jthread> threads;
    for (; count > 0; ++*static_cast<int *>(calls))
      threads.emplace_back(task, context, --count);
  };
  for (castnn_parallel_for *parallelFor : {backwards, spawning}) {
    int calls = 0;
    castnn_options options = withThreads(4);
    options.parallel_for = parallelFor;
    options.parallel_for_user = &calls;
    EXPECT_TRUE(Session(affine(), options).computesAffine(size));
    EXPECT_EQ(calls, 3 * 4);
  }
}

TEST(Api, UsesItsOwnFloatingPointModeAndRestoresTheCallers) {
  const Session session(affine(), withThreads(3));
  std::vector<float> x(size, 1e-10F), y(size);
  castnn_tensor output = tensorOf(y);
  std::fesetround(FE_UPWARD);
  session.run(tensorOf(x), output);
  const volatile float tiny = 1e-40F, one = 1;
  const volatile float doubled = tiny * 2, sum = one + x[0];
  std::fesetround(FE_TONEAREST);
  EXPECT_THAT(y, testing::Each(1));
  EXPECT_NE(doubled, 0);
  EXPECT_GT(sum, 1);
}

TEST(Api, ReportsEachLaunchToAProfiler) {
  std::vector<castnn_profile_event> events;
  castnn_options options = CASTNN_OPTIONS_INIT;
  options.profile_user = &events;
  options.profile = [](void *user, const castnn_profile_event *event) {
    static_cast<decltype(events) *>(user)->push_back(*event);
  };
  ASSERT_TRUE(Session(several(), options).computesAffine(5));
  ASSERT_EQ(events.size(), 3U);
  EXPECT_STREQ(events[1].name, "mul_0");
  EXPECT_EQ(events[2].kernel, 1);
  EXPECT_EQ(events[2].variant, 5);
  EXPECT_GE(events[2].start_ns, events[0].start_ns + events[0].duration_ns);
  EXPECT_GT(events[0].start_ns, 0);
}

TEST(Api, PicksThePlanByShape) {
  const Session session(several());
  EXPECT_TRUE(session.computesAffine(1));
  EXPECT_TRUE(session.computesAffine(5));
  EXPECT_FALSE(session.computesAffine(2));
  EXPECT_EQ(session.error(), "the bundle was not compiled for x=[2]; it has:\n  x=[1]\n  x=[5]");
}

TEST(Api, TakesTheFirstTargetThatWorksAndSaysWhy) {
  const Session session(several());
  EXPECT_EQ(session.text("target"), "generic");
  EXPECT_EQ(session.error(), "");
  EXPECT_THAT(session.text("passed_over"), HasSubstr("-future: this CPU lacks telepathy"));
  EXPECT_THAT(session.text("passed_over"), HasSubstr("-future: the library was built for another"));

  castnn_options options = CASTNN_OPTIONS_INIT;
  options.target = "x86-future";
  EXPECT_EQ(Session(several(), options).created, CASTNN_UNSUPPORTED_CPU);
  options.target = "abacus";
  EXPECT_THAT(Session(several(), options).error(), HasSubstr("x86-future, arm-future, generic"));
}

TEST(Api, ChecksExternalWeights) {
  const std::string good = readFile(several().folder.path / "toy_weights.bin");
  const TemporaryFolder folder;
  const std::string path = folder.path / "toy_weights.bin";
  castnn_options options = CASTNN_OPTIONS_INIT;
  options.weights_path = path.c_str();
  auto expectRefusal = [&](const char *message) {
    const Session session(several(), options);
    EXPECT_EQ(session.created, CASTNN_BAD_WEIGHTS);
    EXPECT_THAT(session.error(), HasSubstr(message));
  };
  expectRefusal("cannot open");
  for (size_t length = 0; length < good.size(); ++length) {
    writeFile(path, good.substr(0, length));
    expectRefusal(length ? "cut short" : "empty");
  }
  for (const auto &[offset, message] : std::map<int, const char *>{
           {0, "not a castnn"}, {24, "version"}, {39, "fingerprint"}, {40, "fingerprint"}}) {
    std::string changed = good;
    changed[offset] ^= 0x40;
    writeFile(path, changed);
    expectRefusal(message);
  }
  {
    const ScopedVariable variable("CASTNN_WEIGHTS_DIR", folder.path);
    EXPECT_THAT(Session(several()).error(), HasSubstr(path));
  }
  writeFile(path, good);
  EXPECT_TRUE(Session(several(), options).computesAffine(5));

  alignas(64) char memory[256];
  options.weights_bytes = good.size();
  options.weights = memcpy(memory + 4, good.data(), good.size());
  expectRefusal("aligned");
  options.weights = memcpy(memory, good.data(), good.size());
  EXPECT_TRUE(Session(several(), options).computesAffine(5));
}

TEST(Api, NoticesAnyFlippedBitOfTheWeightsUnlessToldNotToLook) {
  const std::string good = readFile(several().folder.path / "toy_weights.bin");
  alignas(64) char memory[256];
  castnn_options options = CASTNN_OPTIONS_INIT;
  options.weights = memcpy(memory, good.data(), good.size());
  options.weights_bytes = good.size();
  for (size_t bit = 0; bit < 8 * good.size(); ++bit) {
    memory[bit / 8] = static_cast<char>(good[bit / 8] ^ (1 << bit % 8));
    EXPECT_EQ(Session(several(), options).created, CASTNN_BAD_WEIGHTS) << bit;
    memory[bit / 8] = good[bit / 8];
  }
  memory[good.size() - 1] = 1; // padding
  EXPECT_THAT(Session(several(), options).error(), HasSubstr("damaged"));
  options.skip_weights_check = 1;
  EXPECT_TRUE(Session(several(), options).computesAffine(5));
  options.size = offsetof(castnn_options, skip_weights_check);
  EXPECT_EQ(Session(several(), options).created, CASTNN_BAD_WEIGHTS);
}

} // namespace
} // namespace castnn::toy
