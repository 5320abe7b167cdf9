// The uint32 on the device in which kernels report a fault; see `KernelCode::reportsFaults`.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_backend.h"
#include "castnn_opencl_memory.h"

namespace CASTNN_NAMESPACE::cl {

class FaultFlag {
public:
  explicit FaultFlag(const Connection &connection) : connection(connection) {}

  ~FaultFlag() {
    if (buffer)
      connection.api.clReleaseMemObject(buffer);
  }

  /// Does nothing if the flag exists. A model with no kernel that can fault never needs one.
  castnn_status create() {
    Error result = 0;
    uint32_t zero = 0;
    if (!buffer)
      buffer = connection.api.clCreateBuffer(connection.context, readWrite | copyFromHost,
                                             sizeof zero, &zero, &result);
    return connection.check(result, "clCreateBuffer");
  }

  /// The last two parameters of a kernel of this operation.
  Address argumentFor(uint32_t operation) const { return {buffer, operation * faultCodes}; }

  /// Comes before each launch of a kernel that can fault.
  void expectWrite() { mayBeSet = true; }

  castnn_status clear() {
    const uint32_t zero = 0;
    if (mayBeSet)
      CASTNN_TRY(connection.write(buffer, 0, sizeof zero, &zero));
    mayBeSet = false;
    return CASTNN_OK;
  }

  /// Waits for the device only if a kernel may have set the flag.
  castnn_status check(Session &session, size_t plan) {
    uint32_t flag = 0;
    if (mayBeSet)
      CASTNN_TRY(connection.read(buffer, 0, sizeof flag, &flag));
    mayBeSet = flag != 0;
    if (!flag)
      return CASTNN_OK;
    return session.reportFault(plan, flag / faultCodes, static_cast<int32_t>(flag % faultCodes));
  }

private:
  const Connection &connection;
  Buffer buffer = nullptr;
  bool mayBeSet = false;
};

} // namespace CASTNN_NAMESPACE::cl
