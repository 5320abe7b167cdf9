// Keeps the event of each launch until it is known how the launch ended, and how long it took.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_backend.h"
#include "castnn_opencl_connection.h"
#include "castnn_opencl_tables.h"

namespace CASTNN_NAMESPACE::cl {

/// A queue goes on after a launch that ended abnormally, and neither clFinish nor a later command
/// need say so. Empty between runs.
class LaunchEvents {
public:
  LaunchEvents(Session &session, const Connection &connection, const Tables &tables)
      : session(session), connection(connection), tables(tables) {}

  /// Appends the launch's kernel and nodes to the session's error.
  Message &nameLaunch(size_t plan, const Step &launch) const {
    return session.error << "kernel " << tables.kernels[launch.kernel].name << " ("
                         << session.operation(plan, launch.operation).nodes << ")";
  }

  /// Comes before `add`. The newer half of the launches keeps the device busy meanwhile.
  castnn_status makeRoom(size_t plan) {
    return count < capacity ? CASTNN_OK : awaitOldest(capacity / 2, plan);
  }

  /// On NVIDIA's GPUs an event adds half to the host's time for a launch, and an abnormal end loses
  /// the context, which clFinish reports.
  bool areNeeded() const { return session.profile || !connection.device.isNvidia; }

  /// Takes over the event, if there is one.
  void add(Event event, const Step &launch) {
    if (event)
      pending[count++] = {event, &launch};
    else
      mustFinish = true;
  }

  /// Fails unless every launch so far ran to its end. Reports them to the profiler, in order.
  castnn_status awaitAll(size_t plan) {
    if (count)
      CASTNN_TRY(awaitOldest(count, plan));
    const Error result = finishUnwatched();
    if (result)
      session.error << "a kernel ended abnormally, which the profile option would name: ";
    return connection.check(result, "clFinish");
  }

  /// After a failure: waits, so that the device is done with the caller's buffers.
  void discard() {
    for (size_t i = 0; i < count; ++i)
      connection.finish(pending[i].event);
    count = 0;
    finishUnwatched();
  }

private:
  static constexpr size_t capacity = 512;

  struct Pending {
    Event event;
    const Step *launch;
  };

  Error finishUnwatched() {
    const Error result = mustFinish ? connection.api.clFinish(connection.queue) : 0;
    mustFinish = false;
    return result;
  }

  /// Taking them in order, the host deals with each event while the device runs the later launches.
  castnn_status awaitOldest(size_t wanted, size_t plan) {
    castnn_status status = connection.check(connection.api.clFlush(connection.queue), "clFlush");
    size_t done = 0;
    for (; done < wanted && status == CASTNN_OK; ++done) {
      status = await(pending[done], plan);
      connection.api.clReleaseEvent(pending[done].event);
    }
    count -= done;
    memmove(pending, pending + done, count * sizeof *pending);
    return status;
  }

  castnn_status await(const Pending &entry, size_t plan) const {
    if (const Error result = connection.api.clWaitForEvents(1, &entry.event)) {
      nameLaunch(plan, *entry.launch) << (result == commandFailed ? " ended abnormally: " : ": ");
      return connection.check(result, "clWaitForEvents");
    }
    if (!session.profile)
      return CASTNN_OK;
    auto ask = [&](Query query, int64_t &time) {
      return connection.check(
          connection.api.clGetEventProfilingInfo(entry.event, query, sizeof time, &time, nullptr),
          "clGetEventProfilingInfo");
    };
    int64_t start = 0, end = 0;
    CASTNN_TRY(ask(EventStart, start));
    CASTNN_TRY(ask(EventEnd, end));
    session.reportLaunch(plan, entry.launch->operation, start, end);
    return CASTNN_OK;
  }

  Session &session;
  const Connection &connection;
  const Tables &tables;
  Pending pending[capacity] = {};
  size_t count = 0;
  /// Some launch has no event.
  bool mustFinish = false;
};

} // namespace CASTNN_NAMESPACE::cl
