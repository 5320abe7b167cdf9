// Sessions own their objects, survive any failing call, cache programs, and run control flow.
#include "runtime/opencl/castnn_opencl_backend.h"
#include "test/unit/targets/opencl/DoubleFixture.h"

#include <filesystem>
#include <fstream>
#include <set>

namespace castnn::opencl {
namespace {

using testing::HasSubstr;

class OpenCLSession : public DoubleFixture {
protected:
  std::vector<std::filesystem::path> cachedFiles() const {
    return {std::filesystem::directory_iterator(std::string(cache)), {}};
  }

  /// Ends the plan with a kernel that faults if `y[0]` is negative, and a branch on its verdict.
  void addCheck() {
    plan.deviceKernels.push_back({.name = "check",
                                  .source = R"(
      kernel void check(global char *y, uint yAt, global char *flag, uint flagAt,
                        global int *fault, int operation) {
        if (get_global_id(0) > 0) return;
        float first = *(global float *)(y + yAt);
        if (first < 0) atomic_cmpxchg(fault, 0, operation + 1);
        flag[flagAt] = first < 6;
      })",
                                  .reportsFaults = true});
    plan.steps.push_back(launchOf("check", {at(MemorySpace::Output), flag}, 1));
  }

  const BufferRef flag = at(MemorySpace::OpWorkspace, 0, 1);
  const Step increment = launchOf(
      "plain", {at(MemorySpace::Output), at(MemorySpace::Weights), at(MemorySpace::Output)});
};

TEST_F(OpenCLSession, TwoHundredCyclesLeaveNoObject) {
  useCache();
  for (int cycle = 0; cycle < 200; ++cycle) {
    expectToRunWith("large");
    ASSERT_EQ(control.liveObjects, 0);
  }
}

TEST_F(OpenCLSession, ExitingWithALiveSessionIsClean) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(exit(run(*create().release())), testing::ExitedWithCode(CASTNN_OK), "^$");
}

TEST_F(OpenCLSession, ForkedChildGetsStatusesAndNeverCallsTheDriver) {
  auto session = create();
  ASSERT_EQ(run(*session), CASTNN_OK);
  auto child = [&] {
    alarm(60);
    const int64_t calls = control.calls;
    std::cerr << run(*session) << cl::runOnBuffers(session->get(), nullptr, 0, nullptr, 0)
              << session->message();
    session.reset();
    session = create();
    std::cerr << session->status() << session->message();
    session.reset();
    _exit(control.calls != calls);
  };
  GTEST_FLAG_SET(death_test_style, "fast"); // A fork with no exec.
  EXPECT_EXIT(child(), testing::ExitedWithCode(0),
              "^1414this process was forked.*14this process was forked");
  ASSERT_EQ(run(*session), CASTNN_OK);
  expectToRunWith("large");
}

TEST_F(OpenCLSession, EachFailingCallGivesAStatusOrTheRightAnswer) {
  useCache();
  addCheck();
  options.profile = [](void *, const castnn_profile_event *) {};
  ASSERT_EQ(run(*create()), CASTNN_OK);
  std::set<std::string> failedFunctions;
  // First with the program cached, then for as long as calls differ, without.
  for (const bool cached : {true, false}) {
    for (int64_t call = 1;; ++call) {
      if (!cached)
        llvm::sys::fs::remove_directories(cache);
      control = {.failingCall = call, .injectedError = call % 2 ? -6 : -5};
      auto session = create();
      const castnn_status status = session->status() ? session->status() : run(*session);
      SCOPED_TRACE("call " + std::to_string(call) + ", " + control.failedFunction);
      const std::string failed = control.failedFunction;
      if (status != CASTNN_OK) {
        EXPECT_THAT(session->message(), HasSubstr("failed with CL_OUT_OF_"));
        if (failed == "clFlush")
          EXPECT_THAT(session->message(), HasSubstr(failed));
        if (session->status() == CASTNN_OK) // A failed run leaves the session usable.
          ASSERT_EQ(run(*session), CASTNN_OK) << session->message();
      }
      if (session->status() == CASTNN_OK)
        expectSums();
      session.reset();
      ASSERT_EQ(control.liveObjects, 0);
      ASSERT_THAT(control.violations, testing::IsEmpty());
      failedFunctions.insert(control.failedFunction);
      if (control.failedFunction.empty() || (!cached && failed == "clGetKernelWorkGroupInfo"))
        break;
    }
  }
  EXPECT_THAT(failedFunctions,
              testing::IsSupersetOf({"clGetPlatformIDs", "clCreateProgramWithSource",
                                     "clCreateProgramWithBinary", "clGetProgramInfo",
                                     "clEnqueueNDRangeKernel", "clReleaseContext"}));
}

TEST_F(OpenCLSession, LaterRunsSetNoArguments) {
  const auto session = create();
  ASSERT_EQ(run(*session), CASTNN_OK);
  control.argumentsSet = control.transfers = 0;
  ASSERT_EQ(run(*session), CASTNN_OK);
  EXPECT_EQ(control.argumentsSet, 0);
  EXPECT_EQ(control.transfers, 2);
}

TEST_F(OpenCLSession, CacheIsKeyedByDeviceDriverAndSource) {
  useCache();
  expectToRunWith("large");
  expectToRunWith("large");
  EXPECT_EQ(control.sourceBuilds, 1);
  EXPECT_EQ(control.binaryBuilds, 1);
  control.device.driverVersion = "newer";
  create();
  control.device.name = "another";
  create();
  plan.deviceKernels[0].source += "\n";
  create();
  EXPECT_EQ(control.sourceBuilds, 4);
  EXPECT_EQ(cachedFiles().size(), 4U);
}

TEST_F(OpenCLSession, DamagedOrRejectedBinariesGiveWayToSource) {
  useCache();
  create();
  const std::filesystem::path file = cachedFiles().at(0);
  std::filesystem::resize_file(file, std::filesystem::file_size(file) / 2);
  expectToRunWith("large");
  std::fstream(file, std::ios::in | std::ios::out).seekp(100) << "damage";
  expectToRunWith("large");
  EXPECT_EQ(control.binaryBuilds, 0);
  control.device.rejectsBinaries = true;
  expectToRunWith("large");
  EXPECT_EQ(control.sourceBuilds, 4);
  EXPECT_EQ(cachedFiles().size(), 1U);
}

TEST_F(OpenCLSession, UnwritableCacheIsNoError) {
  useCache();
  const std::string file = (cache + "/file").str(), belowFile = file + "/cache";
  std::ofstream(file) << "not a folder";
  options.opencl_cache = belowFile.c_str();
  expectToRunWith("large");
}

TEST_F(OpenCLSession, FaultGivesAStatusAndDoesNotStick) {
  addCheck();
  const auto session = create();
  x[0] = -10;
  EXPECT_EQ(run(*session), CASTNN_INDEX_OUT_OF_RANGE);
  EXPECT_THAT(session->message(), HasSubstr("Add_1"));
  x[0] = 0;
  EXPECT_EQ(run(*session), CASTNN_OK);
  expectSums();
}

TEST_F(OpenCLSession, LoopsAndBranchesFollowTheirConditions) {
  addCheck();
  const Step check = plan.steps.back();
  plan.steps.push_back(
      {.kind = Step::Kind::Loop, .operand = flag, .trips = 5, .bodies = {{increment, check}}});
  plan.steps.push_back({.kind = Step::Kind::If, .operand = flag, .bodies = {{}, {increment}}});
  plan.steps.push_back({.kind = Step::Kind::Loop, .trips = 2, .bodies = {{increment}}});
  int launches = 0;
  options.profile_user = &launches;
  options.profile = [](void *count, const castnn_profile_event *) { ++*static_cast<int *>(count); };
  const auto session = create();
  ASSERT_EQ(run(*session), CASTNN_OK) << session->message();
  EXPECT_EQ(y[0], 3 + 3 + 1 + 2);
  EXPECT_EQ(launches, 4 + 6 + 1 + 2);
  x[0] = -3; // Now the loop runs out of trips, and the condition still holds.
  ASSERT_EQ(run(*session), CASTNN_OK);
  EXPECT_EQ(y[0], 0 + 5 + 2);
}

} // namespace
} // namespace castnn::opencl
