// Keeps the events of launches until their times have gone to the caller's profiler.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_backend.h"
#include "castnn_opencl_connection.h"

namespace CASTNN_NAMESPACE::cl {

/// Empty between runs.
class LaunchEvents {
public:
  explicit LaunchEvents(const Connection &connection) : connection(connection) {}

  [[nodiscard]] bool reserve(size_t capacity) { return launches.allocate(capacity); }
  bool isFull() const { return count == launches.size(); }

  /// Takes over the event.
  void add(Event event, uint32_t operation) { launches[count++] = {event, operation}; }

  /// Waits for the launches, reports them in order, and discards them.
  castnn_status report(const Session &session, size_t plan) {
    if (count == 0)
      return CASTNN_OK;
    castnn_status status = connection.check(connection.api.clFinish(connection.queue), "clFinish");
    for (size_t i = 0; i < count && status == CASTNN_OK; ++i)
      status = reportOne(launches[i], session, plan);
    discard();
    return status;
  }

  void discard() {
    for (; count > 0; --count)
      connection.api.clReleaseEvent(launches[count - 1].event);
  }

private:
  struct Launch {
    Event event;
    uint32_t operation;
  };

  castnn_status reportOne(const Launch &launch, const Session &session, size_t plan) const {
    auto ask = [&](Query query, int64_t &time) {
      return connection.check(
          connection.api.clGetEventProfilingInfo(launch.event, query, sizeof time, &time, nullptr),
          "clGetEventProfilingInfo");
    };
    int64_t start = 0, end = 0;
    CASTNN_TRY(ask(EventStart, start));
    CASTNN_TRY(ask(EventEnd, end));
    session.reportLaunch(plan, launch.operation, start, end);
    return CASTNN_OK;
  }

  const Connection &connection;
  Array<Launch> launches;
  size_t count = 0;
};

} // namespace CASTNN_NAMESPACE::cl
