// Enqueues the steps of a plan, and turns to another variant when the device refuses a launch.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_bindings.h"
#include "castnn_opencl_choices.h"
#include "castnn_opencl_events.h"
#include "castnn_opencl_faults.h"
#include "castnn_opencl_sizes.h"
#include "castnn_opencl_tensors.h"

namespace CASTNN_NAMESPACE::cl {

/// All that a session holds on OpenCL.
class Executor {
public:
  Executor(Session &session, const Tables &tables)
      : connection(session.error), memory(connection, tables),
        tensors(session, connection, memory, tables), kernels(connection, tables),
        choices(kernels, tables), faultFlag(connection), events(session, connection, tables),
        sizes(session, memory, tables), session(session), api(connection.api), tables(tables) {}

  ~Executor() {
    if (wasForked())
      connection.api.abandon();
    if (connection.queue)
      api.clFinish(connection.queue);
    for (const Launch &launch : launches)
      if (launch.kernel)
        api.clReleaseKernel(launch.kernel);
  }

  castnn_status create(const castnn_options &options) {
    if (!launches.allocate(tables.stepCount) || !choices.initialize() || !sizes.initialize() ||
        !tensors.initialize() || !plansThatRan.allocate(session.bundle->planCount()))
      return outOfMemory(session.error);
    CASTNN_TRY(connection.open(options));
    CASTNN_TRY(memory.layOut());
    CASTNN_TRY(kernels.initialize(options.opencl_cache));
    CASTNN_TRY(memory.allocate(session.weights));
    for (size_t number = 0; number < session.bundle->modelCount; ++number) {
      session.model = session.bundle->models + number;
      const bool isDecoder = keepsStates && session.model->decoder;
      for (const State &state : isDecoder ? session.model->states : StateList{})
        CASTNN_TRY(connection.writeZeros(memory.stateAt(state.offset), 0, state.bytes));
      for (plan = 0; plan < session.model->planCount; ++plan)
        CASTNN_TRY(prepare());
    }
    return CASTNN_OK;
  }

  /// If so, any call of the driver might wait for a thread that is not there.
  bool wasForked() const { return processId() != owner; }

  /// Runs a plan over what `tensors` has bound. The device has finished when this returns.
  castnn_status run(size_t index) {
    plan = index;
    CASTNN_TRY(sizes.update(plan));
    bool &hasRun = plansThatRan[session.model->firstPlan + plan];
    // Refusals are likely only in a plan's first run, so only that one pays for copies.
    if (!hasRun)
      CASTNN_TRY(tensors.separatePairs(plan));
    castnn_status status = attempt();
    while (status == startOver && !session.model->decoder && !tensors.overwritesInput())
      status = attempt();
    if (status == startOver && !session.model->decoder)
      return explainLostState();
    if (status)
      return status == refused ? giveUpRun() : status;
    hasRun = true;
    return faultFlag.check(session, plan);
  }

  Connection connection;
  Memory memory;
  RunTensors tensors;

private:
  struct Launch {
    /// Each has a kernel object of its own, so that its arguments are set once.
    Kernel kernel;
    uint64_t tensorsVersion;
    bool hasRun;
  };

  /// The block of the current plan.
  uint32_t root() const {
    uint32_t block = 0;
    for (size_t earlier = 0; earlier < session.model->firstPlan + plan; ++earlier)
      block = tables.steps[block].end;
    return block;
  }

  castnn_status prepare() {
    const castnn_status status = choices.settle(root(), misfit);
    CASTNN_TRY(status == refused ? explainMisfit() : status);
    return choices.forEachLaunch(root(), [&](uint32_t launch) { return instantiate(launch); });
  }

  castnn_status attempt() {
    session.draws = 0;
    CASTNN_TRY(faultFlag.clear());
    CASTNN_TRY(tensors.fillInPlaceOutputs(plan));
    castnn_status status = execute(root());
    if (status == CASTNN_OK)
      status = events.awaitAll(plan);
    events.discard();
    return status;
  }

  castnn_status explainLostState() {
    nameLaunch(lastRefused) << " was refused or ended abnormally, and the run cannot be repeated, "
                               "since it may have written over its state";
    return CASTNN_DEVICE_ERROR;
  }

  /// The device has refused every variant. It may only have been short of resources for a while, so
  /// the next run starts afresh.
  castnn_status giveUpRun() {
    const castnn_status status = explainMisfit();
    kernels.forgetRefusals();
    choices.select(root(), misfit);
    for (Launch &launch : launches)
      launch.hasRun = false;
    for (bool &ran : plansThatRan)
      ran = false;
    return status;
  }

  Message &nameLaunch(uint32_t index) { return events.nameLaunch(plan, tables.steps[index]); }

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
      Address address = memory.resolve(argument);
      // Each buffer of a launch costs NVIDIA's driver time, so weights share the first one.
      if (i > 0 && connection.device.isNvidia &&
          memory.shareWeights(argument, tables.arguments[step.firstArgument]))
        address.buffer = nullptr;
      if (!tensorsOnly || memory.isTensor(argument))
        result = setAddress(kernel, i, address);
    }
    return result;
  }

  castnn_status instantiate(uint32_t index) {
    const Step &step = tables.steps[index];
    const KernelCode &code = tables.kernels[step.kernel];
    if (code.reportsFaults)
      CASTNN_TRY(faultFlag.create());
    Error result = 0;
    Kernel kernel = api.clCreateKernel(kernels.program(step.kernel), code.name, &result);
    CASTNN_TRY(checkFor(index, result, "clCreateKernel"));
    result = setArguments(step, kernel, /*tensorsOnly=*/false);
    if (!result && code.reportsFaults)
      result = setAddress(kernel, step.argumentCount, faultFlag.argumentFor(step.operation));
    if (result)
      api.clReleaseKernel(kernel);
    else
      launches[index] = {kernel, tensors.version(), false};
    return checkFor(index, result, "clSetKernelArg");
  }

  castnn_status execute(uint32_t index) {
    const Step &step = tables.steps[index];
    bool condition = true;
    switch (step.kind) {
    case StepKind::Launch: return runLaunch(index);
    case StepKind::Bind: return bindSize(step);
    case StepKind::Draw:
      CASTNN_TRY(drawKey(session, plan, static_cast<size_t>(step.count)));
      return sizes.write(plan);
    case StepKind::Block:
      for (uint32_t child = index + 1; child < step.end; child = tables.steps[child].end)
        CASTNN_TRY(execute(child));
      break;
    case StepKind::If:
      CASTNN_TRY(readCondition(step, condition));
      return execute(condition ? index + 1 : tables.steps[index + 1].end);
    case StepKind::Loop:
      for (uint64_t trip = 0; trip < sizes.countOf(step); ++trip) {
        CASTNN_TRY(readCondition(step, condition));
        if (!condition)
          break;
        CASTNN_TRY(execute(index + 1));
      }
      break;
    case StepKind::Choice:
      for (const uint64_t before = enqueued;;) {
        if (const castnn_status status = execute(choices.childOf(index)); status != refused)
          return status;
        CASTNN_TRY(choices.settle(index, misfit));
        if (enqueued != before)
          return startOver;
      }
    }
    return CASTNN_OK;
  }

  /// After a fault or a failed launch the value means nothing, and might keep a loop going.
  castnn_status readOperand(const Step &step, size_t bytes, void *value) {
    CASTNN_TRY(events.awaitAll(plan));
    CASTNN_TRY(faultFlag.check(session, plan));
    return memory.read(tables.arguments[step.firstArgument], bytes, value);
  }

  castnn_status readCondition(const Step &step, bool &condition) {
    unsigned char byte = 1;
    if (step.argumentCount)
      CASTNN_TRY(readOperand(step, sizeof byte, &byte));
    condition = byte != 0;
    return CASTNN_OK;
  }

  castnn_status bindSize(const Step &step) {
    int64_t size = 0;
    CASTNN_TRY(readOperand(step, sizeof size, &size));
    CASTNN_TRY(takeSize(session, plan, static_cast<size_t>(step.count), size));
    return sizes.write(plan);
  }

  bool derivesWeights(const Step &step) const {
    for (uint32_t i = 0; i < step.argumentCount; ++i)
      if (!memory.isWeights(tables.arguments[step.firstArgument + i]))
        return false;
    return step.argumentCount > 0;
  }

  castnn_status runLaunch(uint32_t index) {
    const Step &step = tables.steps[index];
    Launch &launch = launches[index];
    if (sizes.countOf(step) == 0) // An empty range aborts some drivers.
      return CASTNN_OK;
    if (launch.hasRun && derivesWeights(step))
      return CASTNN_OK;
    misfit = index;
    // A choice may have moved on to this kernel in a run that failed before building it.
    if (!kernels.fits(step.kernel) || !kernels.program(step.kernel)) {
      lastRefused = index;
      return refused;
    }
    if (!launch.kernel)
      CASTNN_TRY(instantiate(index));
    if (launch.tensorsVersion != tensors.version()) {
      CASTNN_TRY(checkFor(index, setArguments(step, launch.kernel, /*tensorsOnly=*/true),
                          "clSetKernelArg"));
      launch.tensorsVersion = tensors.version();
    }
    CASTNN_TRY(events.makeRoom(plan));
    if (tables.kernels[step.kernel].reportsFaults)
      faultFlag.expectWrite();

    Event event = nullptr;
    Error result = 0;
    while ((result = enqueue(step, launch, event)) == outOfResources ||
           result == invalidGroupSize || result == invalidItemSize)
      if (!refuse(index, result))
        return refused;
    CASTNN_TRY(checkFor(index, result, "clEnqueueNDRangeKernel"));
    ++enqueued;
    events.add(event, step);
    if (launch.hasRun)
      return CASTNN_OK;

    // Some drivers refuse a kernel only when its turn comes, which looks like any abnormal end.
    result = api.clWaitForEvents(1, &event);
    if (result == commandFailed)
      return refuse(index, outOfResources) ? startOver : refused;
    launch.hasRun = result == 0;
    return checkFor(index, result, "clWaitForEvents");
  }

  Error enqueue(const Step &step, const Launch &launch, Event &event) const {
    const size_t group = kernels.groupSize(step.kernel);
    const size_t items = (static_cast<size_t>(sizes.countOf(step)) + group - 1) / group * group;
    return api.clEnqueueNDRangeKernel(connection.queue, launch.kernel, 1, nullptr, &items, &group,
                                      0, nullptr,
                                      !launch.hasRun || events.areNeeded() ? &event : nullptr);
  }

  /// Returns whether the launch's kernel can be tried in smaller groups.
  bool refuse(uint32_t index, Error error) {
    lastRefused = index;
    kernels.refuse(tables.steps[index].kernel, error);
    return kernels.fits(tables.steps[index].kernel);
  }

  Kernels kernels;
  Choices choices;
  FaultFlag faultFlag;
  LaunchEvents events;
  SizeTable sizes;
  Session &session;
  const Library &api;
  const Tables &tables;
  /// One for each step.
  Array<Launch> launches;
  Array<bool> plansThatRan;
  const int64_t owner = processId();
  size_t plan = 0;
  /// After `refused`, the launch that the device cannot run.
  uint32_t misfit = 0;
  /// After `startOver`, the launch that caused it.
  uint32_t lastRefused = 0;
  /// Counts the launches that the driver has accepted.
  uint64_t enqueued = 0;
};

} // namespace CASTNN_NAMESPACE::cl
