// Picks the variants that fit the device, and enqueues the steps of a plan.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_backend.h"
#include "castnn_opencl_kernels.h"
#include "castnn_opencl_memory.h"

namespace CASTNN_NAMESPACE::cl {

/// All that a session holds on OpenCL.
class Executor {
public:
  Executor(Session &session, const Tables &tables)
      : connection(session.error), memory(connection, tables), kernels(connection, tables),
        session(session), api(connection.api), tables(tables) {}

  ~Executor() {
    if (connection.queue)
      api.clFinish(connection.queue);
    for (const State &state : states) {
      if (state.event)
        api.clReleaseEvent(state.event);
      if (state.kernel)
        api.clReleaseKernel(state.kernel);
    }
    if (faultFlag)
      api.clReleaseMemObject(faultFlag);
  }

  castnn_status create(const castnn_options &options) {
    if (!states.allocate(tables.stepCount))
      return outOfMemory(session.error);
    CASTNN_CL_TRY(connection.open(options));
    CASTNN_CL_TRY(memory.layOut());
    CASTNN_CL_TRY(kernels.initialize(options.opencl_cache));
    CASTNN_CL_TRY(memory.allocate(session.weights));
    for (size_t p = 0; p < session.target->planCount; ++p) {
      plan = p;
      CASTNN_CL_TRY(prepare(rootOf(p)));
    }
    return CASTNN_OK;
  }

  /// Enqueues a plan over the caller's `tensors`, or if that is null, over the session's own. Waits
  /// only for conditions, the fault flag, the run-time sizes of `outputs`, and the profiler.
  castnn_status run(size_t index, void *const *tensors, castnn_tensor *outputs) {
    plan = index;
    memory.useTensors(tensors);
    // A caller's handle may be a new buffer at an old address, so it is never taken as unchanged.
    tensorsVersion += tensors || usedCallerTensors;
    usedCallerTensors = tensors != nullptr;
    if (faultFlagIsStale) {
      const uint32_t zero = 0;
      CASTNN_CL_TRY(connection.write(faultFlag, 0, sizeof zero, &zero));
      faultFlagIsStale = false;
    }
    castnn_status status = execute(rootOf(plan));
    const castnn_status reported = reportLaunches(status == CASTNN_OK);
    CASTNN_CL_TRY(status == refused ? explainMisfit() : status ? status : reported);
    CASTNN_CL_TRY(checkFaultFlag());
    return outputs ? readExtents(outputs) : CASTNN_OK;
  }

  Connection connection;
  Memory memory;

private:
  /// Not an error yet: the device would not launch a kernel, and a choice around it may have
  /// another.
  static constexpr castnn_status refused = -1;

  struct State {
    /// A launch has a kernel object of its own, so that its arguments are set once.
    Kernel kernel;
    Event event;
    uint64_t tensorsVersion;
    /// The child that a choice runs.
    uint32_t chosen;
    bool hasRun;
  };

  uint32_t rootOf(size_t index) const {
    uint32_t root = 0;
    for (; index > 0; --index)
      root = tables.steps[root].end;
    return root;
  }

  /// Makes the choices below a step. If it cannot run, `misfit` is a launch that stands in the way.
  bool select(uint32_t index) {
    const Step &step = tables.steps[index];
    if (step.kind == StepKind::Launch) {
      misfit = index;
      return kernels.fits(step.kernel);
    }
    const bool isChoice = step.kind == StepKind::Choice;
    for (uint32_t child = index + 1; child < step.end; child = tables.steps[child].end) {
      states[index].chosen = child;
      if (select(child) == isChoice)
        return isChoice;
    }
    return !isChoice;
  }

  /// Calls `visit` for the chosen launches below a step, until one call fails.
  template <typename Visitor>
  castnn_status forEachLaunch(uint32_t index, const Visitor &visit) {
    const Step &step = tables.steps[index];
    if (step.kind == StepKind::Launch)
      return visit(index);
    if (step.kind == StepKind::Choice)
      return forEachLaunch(states[index].chosen, visit);
    for (uint32_t child = index + 1; child < step.end; child = tables.steps[child].end)
      CASTNN_CL_TRY(forEachLaunch(child, visit));
    return CASTNN_OK;
  }

  /// Chooses and builds in turns, since a kernel shows its limits only once it is built.
  castnn_status settle(uint32_t index) {
    for (bool unbuilt = true; unbuilt;) {
      if (!select(index))
        return refused;
      unbuilt = false;
      forEachLaunch(index, [&](uint32_t launch) {
        unbuilt |= kernels.request(tables.steps[launch].kernel);
        return CASTNN_OK;
      });
      CASTNN_CL_TRY(kernels.build());
    }
    return CASTNN_OK;
  }

  castnn_status prepare(uint32_t root) {
    const castnn_status status = settle(root);
    CASTNN_CL_TRY(status == refused ? explainMisfit() : status);
    return forEachLaunch(root, [&](uint32_t launch) { return instantiate(launch); });
  }

  Message &nameLaunch(uint32_t index) {
    const Step &step = tables.steps[index];
    return session.error << "kernel " << tables.kernels[step.kernel].name << " ("
                         << session.target->operations[plan][step.operation].nodes << ")";
  }

  castnn_status explainMisfit() {
    nameLaunch(misfit) << " cannot run: ";
    return kernels.explain(tables.steps[misfit].kernel);
  }

  castnn_status checkFor(uint32_t launch, Error result, const char *function) {
    if (result)
      nameLaunch(launch) << ": ";
    return connection.check(result, function);
  }

  Error setAddress(Kernel kernel, uint32_t argument, Address address) const {
    const Error result = api.clSetKernelArg(kernel, 2 * argument, sizeof(Buffer), &address.buffer);
    return result ? result
                  : api.clSetKernelArg(kernel, 2 * argument + 1, sizeof(uint32_t), &address.offset);
  }

  Error setArguments(const Step &step, Kernel kernel, bool tensorsOnly) const {
    Error result = 0;
    for (uint32_t i = 0; i < step.argumentCount && !result; ++i) {
      const Argument argument = tables.arguments[step.firstArgument + i];
      if (!tensorsOnly || memory.isTensor(argument))
        result = setAddress(kernel, i, memory.resolve(argument));
    }
    return result;
  }

  castnn_status instantiate(uint32_t index) {
    const Step &step = tables.steps[index];
    const KernelCode &code = tables.kernels[step.kernel];
    Error result = 0;
    if (code.reportsFaults && !faultFlag) {
      constexpr uint64_t copyFromHost = 32;
      uint32_t zero = 0;
      faultFlag = api.clCreateBuffer(connection.context, readWrite | copyFromHost, sizeof zero,
                                     &zero, &result);
      CASTNN_CL_TRY(connection.check(result, "clCreateBuffer"));
    }
    Kernel kernel = api.clCreateKernel(kernels.program(step.kernel), code.name, &result);
    CASTNN_CL_TRY(checkFor(index, result, "clCreateKernel"));
    result = setArguments(step, kernel, false);
    if (!result && code.reportsFaults)
      result = setAddress(kernel, step.argumentCount, {faultFlag, step.operation * faultCodes});
    if (result)
      api.clReleaseKernel(kernel);
    else
      states[index] = {kernel, nullptr, tensorsVersion, 0, false};
    return checkFor(index, result, "clSetKernelArg");
  }

  castnn_status execute(uint32_t index) {
    const Step &step = tables.steps[index];
    bool condition = true;
    switch (step.kind) {
    case StepKind::Launch: return launch(index);
    case StepKind::Block:
      for (uint32_t child = index + 1; child < step.end; child = tables.steps[child].end)
        CASTNN_CL_TRY(execute(child));
      break;
    case StepKind::If:
      CASTNN_CL_TRY(readCondition(step, condition));
      return execute(condition ? index + 1 : tables.steps[index + 1].end);
    case StepKind::Loop:
      for (uint64_t trip = 0; trip < step.count; ++trip) {
        CASTNN_CL_TRY(readCondition(step, condition));
        if (!condition)
          break;
        CASTNN_CL_TRY(execute(index + 1));
      }
      break;
    case StepKind::Choice:
      for (;;) {
        if (const castnn_status status = execute(states[index].chosen); status != refused)
          return status;
        CASTNN_CL_TRY(settle(index));
      }
    }
    return CASTNN_OK;
  }

  /// After a fault the condition means nothing, and might keep a loop going.
  castnn_status readCondition(const Step &step, bool &condition) {
    if (!step.argumentCount)
      return CASTNN_OK;
    CASTNN_CL_TRY(checkFaultFlag());
    unsigned char byte = 0;
    CASTNN_CL_TRY(memory.read(tables.arguments[step.firstArgument], 1, &byte));
    condition = byte != 0;
    return CASTNN_OK;
  }

  castnn_status launch(uint32_t index) {
    const Step &step = tables.steps[index];
    State &state = states[index];
    if (step.count == 0) // An empty range aborts some drivers.
      return CASTNN_OK;
    misfit = index;
    // A choice may have moved on to this kernel in a run that failed before building it.
    if (!kernels.fits(step.kernel) || !kernels.program(step.kernel))
      return refused;
    if (!state.kernel)
      CASTNN_CL_TRY(instantiate(index));
    if (state.tensorsVersion != tensorsVersion) {
      CASTNN_CL_TRY(checkFor(index, setArguments(step, state.kernel, true), "clSetKernelArg"));
      state.tensorsVersion = tensorsVersion;
    }
    if (state.event)
      CASTNN_CL_TRY(reportLaunches(true));
    faultFlagIsStale |= tables.kernels[step.kernel].reportsFaults;

    Error result = 0;
    while ((result = enqueue(step, state)) == outOfResources || result == invalidGroupSize ||
           result == invalidItemSize) {
      kernels.refuse(step.kernel, result);
      if (!kernels.fits(step.kernel))
        return refused;
    }
    return checkFor(index, result, "clEnqueueNDRangeKernel");
  }

  /// The first time, this waits for the kernel: some drivers refuse one only when its turn comes.
  Error enqueue(const Step &step, State &state) {
    const size_t group = kernels.groupSize(step.kernel);
    const size_t items = (static_cast<size_t>(step.count) + group - 1) / group * group;
    Event event = nullptr;
    Error result =
        api.clEnqueueNDRangeKernel(connection.queue, state.kernel, 1, nullptr, &items, &group, 0,
                                   nullptr, session.profile || !state.hasRun ? &event : nullptr);
    if (result)
      return result;
    if (!state.hasRun) {
      constexpr Error commandFailed = -14;
      result = api.clWaitForEvents(1, &event);
      result = result == commandFailed ? outOfResources : result;
      state.hasRun = result == 0;
    }
    if (session.profile && !result)
      state.event = event;
    else if (event)
      api.clReleaseEvent(event);
    return result;
  }

  /// Releases the launches' events, first passing their times to the profiler if `report` is set.
  castnn_status reportLaunches(bool report) {
    if (!session.profile)
      return CASTNN_OK;
    Error result = report ? api.clFinish(connection.queue) : 0;
    for (uint32_t index = 0; index < tables.stepCount; ++index) {
      Event event = states[index].event;
      if (!event)
        continue;
      int64_t start = 0, end = 0;
      if (report && !result &&
          !(result = api.clGetEventProfilingInfo(event, EventStart, 8, &start, nullptr)) &&
          !(result = api.clGetEventProfilingInfo(event, EventEnd, 8, &end, nullptr)))
        session.reportLaunch(plan, tables.steps[index].operation, start, end);
      api.clReleaseEvent(event);
      states[index].event = nullptr;
    }
    return connection.check(result, "clGetEventProfilingInfo");
  }

  castnn_status checkFaultFlag() {
    if (!faultFlagIsStale)
      return CASTNN_OK;
    uint32_t flag = 0;
    CASTNN_CL_TRY(connection.read(faultFlag, 0, sizeof flag, &flag));
    faultFlagIsStale = flag != 0;
    return flag ? session.reportFault(plan, flag / faultCodes,
                                      static_cast<int32_t>(flag % faultCodes))
                : CASTNN_OK;
  }

  castnn_status readExtents(castnn_tensor *outputs) const {
    const size_t count = session.bundle->info->output_count;
    for (size_t i = 0; i < count; ++i)
      if (const uint32_t argument = tables.extents[plan * count + i]; argument != noArgument)
        CASTNN_CL_TRY(memory.read(tables.arguments[argument],
                                  sizeof(int64_t) * static_cast<size_t>(outputs[i].rank),
                                  outputs[i].dims));
    return CASTNN_OK;
  }

  Kernels kernels;
  Session &session;
  const Library &api;
  const Tables &tables;
  Array<State> states;
  size_t plan = 0;
  uint32_t misfit = 0;
  uint64_t tensorsVersion = 0;
  bool usedCallerTensors = false;
  Buffer faultFlag = nullptr;
  /// The flag is not known to be zero.
  bool faultFlagIsStale = false;
};

} // namespace CASTNN_NAMESPACE::cl
