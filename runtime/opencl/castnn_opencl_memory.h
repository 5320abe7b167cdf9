// Lays the weights, the arena, the states and the tensors out over buffers that the device allows.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_opencl_connection.h"
#include "castnn_opencl_tables.h"

namespace CASTNN_NAMESPACE::cl {

struct Address {
  Buffer buffer;
  uint32_t offset;
};

class Memory {
public:
  Memory(const Connection &connection, const Tables &tables)
      : connection(connection), tables(tables) {}

  ~Memory() {
    for (const Segment &segment : segments)
      if (segment.buffer)
        connection.api.clReleaseMemObject(segment.buffer);
  }

  /// Checks that everything fits, allocating nothing on the device yet. Limits are checked here
  /// because some drivers accept a buffer that is too large, and fail when it is used.
  castnn_status layOut() {
    if (!places.allocate(tables.regionCount) || !segments.allocate(tables.regionCount))
      return outOfMemory(connection.error);
    const DeviceInfo &device = connection.device;
    const uint64_t addressable = sizeof(size_t) > 4 ? UINT32_MAX : INT32_MAX;
    const uint64_t limit = smaller(device.maxBufferBytes, addressable);
    uint32_t count = 0;
    for (uint32_t r = 0; r < tables.regionCount; ++r) {
      const Region &region = tables.regions[r];
      const uint64_t bytes = region.bytes ? region.bytes : 1;
      if (bytes > limit) {
        connection.error << "the model needs a buffer of " << bytes << " bytes, and the largest on "
                         << device.name << " has " << limit;
        return CASTNN_UNSUPPORTED_DEVICE;
      }
      // Weights are packed, since the pool also holds other targets'. Regions of the arena overlap,
      // and keep their distances; those that land in different buffers merely stop sharing memory.
      const Segment *last = count ? &segments[count - 1] : nullptr;
      uint64_t offset = 0;
      const bool standsAlone = region.space == Space::Tensor || region.space == Space::State ||
                               region.space == Space::Derived;
      if (last && last->space == region.space && !standsAlone)
        offset = region.space == Space::Weights ? alignUp(last->bytes, weightAlignment)
                                                : region.start - last->start;
      if (offset == 0 || offset + bytes > limit) {
        segments[count++] = {region.space, region.start, 0, nullptr};
        offset = 0;
      }
      Segment &segment = segments[count - 1];
      if (offset + bytes > segment.bytes)
        segment.bytes = offset + bytes;
      places[r] = {count - 1, static_cast<uint32_t>(offset)};
    }
    uint64_t total = 0;
    for (const Segment &segment : segments)
      total += segment.bytes;
    if (total <= device.globalBytes)
      return CASTNN_OK;
    connection.error << "the model needs " << total << " bytes of memory, and " << device.name
                     << " has " << device.globalBytes;
    return CASTNN_UNSUPPORTED_DEVICE;
  }

  /// Creates the buffers, and copies the weights from the pool.
  castnn_status allocate(const unsigned char *weights) {
    for (Segment &segment : segments) {
      if (!segment.bytes)
        continue;
      Error result = 0;
      const bool isReadOnly = segment.space == Space::Weights || segment.space == Space::Sizes;
      segment.buffer =
          connection.api.clCreateBuffer(connection.context, isReadOnly ? readOnly : readWrite,
                                        static_cast<size_t>(segment.bytes), nullptr, &result);
      CASTNN_TRY(connection.check(result, "clCreateBuffer"));
    }
    for (uint32_t r = 0; r < tables.regionCount; ++r) {
      const Region &region = tables.regions[r];
      const Address address = own({r, 0});
      if (region.space == Space::Weights)
        CASTNN_TRY(
            connection.write(address.buffer, address.offset, region.bytes, weights + region.start));
    }
    return CASTNN_OK;
  }

  /// Makes `resolve` use these buffers for the tensors, and the session's own for a null one.
  void useTensors(void *const *buffers) { callerTensors = buffers; }

  Address resolve(Argument argument) const {
    if (callerTensors && isTensor(argument) && callerTensors[argument.region])
      return {static_cast<Buffer>(callerTensors[argument.region]), argument.offset};
    return own(argument);
  }

  /// The buffer of a state's `offset` or `spare`, which holds nothing else.
  Buffer stateAt(uint64_t start) const {
    uint32_t region = tables.regionCount - 1;
    while (tables.regions[region].space != Space::State || tables.regions[region].start != start)
      --region;
    return own({region, 0}).buffer;
  }

  bool isTensor(Argument argument) const {
    return tables.regions[argument.region].space == Space::Tensor;
  }

  bool isWeights(Argument argument) const {
    const Space space = tables.regions[argument.region].space;
    return space == Space::Weights || space == Space::Derived;
  }

  /// Whether both are in one buffer of the bundle's weights.
  bool shareWeights(Argument first, Argument second) const {
    return tables.regions[first.region].space == Space::Weights &&
           places[first.region].segment == places[second.region].segment;
  }

  castnn_status read(Argument argument, uint64_t bytes, void *data) const {
    const Address address = resolve(argument);
    return connection.read(address.buffer, address.offset, bytes, data);
  }

  castnn_status write(Argument argument, uint64_t bytes, const void *data) const {
    const Address address = resolve(argument);
    return connection.write(address.buffer, address.offset, bytes, data);
  }

private:
  static constexpr uint64_t weightAlignment = 256;

  struct Segment {
    Space space;
    uint64_t start, bytes;
    Buffer buffer;
  };
  struct Place {
    uint32_t segment, offset;
  };

  /// The address in the session's own buffers. Tensor `i` is region `i`.
  Address own(Argument argument) const {
    const Place &place = places[argument.region];
    return {segments[place.segment].buffer, place.offset + argument.offset};
  }

  const Connection &connection;
  const Tables &tables;
  Array<Segment> segments;
  Array<Place> places;
  void *const *callerTensors = nullptr;
};

} // namespace CASTNN_NAMESPACE::cl
