// Sizes and formats that the bundle writer and the runtime agree on, the same on every platform.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_config.h"

#include <stddef.h>
#include <stdint.h>

namespace CASTNN_NAMESPACE {

constexpr uint64_t cacheLine = 64;
constexpr int32_t maxRank = 8;

constexpr uint64_t alignUp(uint64_t bytes, uint64_t alignment = cacheLine) {
  return (bytes + alignment - 1) / alignment * alignment;
}

/// Of one of ONNX's types, or 0 if there is none of that number. A string is an address and a size.
constexpr uint64_t elementBits(int32_t dtype) {
  constexpr uint8_t bits[] = {
      0, 32, 8, 8, 16, 16, 32, 64, 16 * sizeof(size_t), 8, 16, 64, 32, 64, 64, 128, 16, 8, 8, 8, 8,
      4, 4,  4, 8, 2,  2,  6,  6};
  return static_cast<uint32_t>(dtype) < sizeof bits ? bits[dtype] : 0;
}

/// A size that passes a 32-bit machine's addresses stays too large for any buffer.
constexpr size_t saturated(uint64_t bytes) {
  return bytes < SIZE_MAX ? static_cast<size_t>(bytes) : SIZE_MAX;
}

// Room for the runtime's own structures, each of which asserts that it fits.
constexpr uint64_t sessionRoom = 256;
constexpr uint64_t cpuStateRoom = 640;
constexpr uint64_t threadRoom = 128;
constexpr uint64_t pointerRoom = 8;
constexpr uint64_t progressRoom = 16;
constexpr uint64_t tensorRoom = 88;
/// For each string among a run's inputs; see `StringIds`.
constexpr uint64_t stringRoom = 20;

/// A session's record: the `Session`, and the arrays and the two messages that it points to. The
/// tensors and the sizes are enough for any of the bundle's models.
struct RecordLayout {
  uint64_t tensorCount, sizeCount, progressCount, messageBytes, stringCount = 0;

  constexpr uint64_t tensorsOffset() const { return sessionRoom + (progressCount * progressRoom); }
  constexpr uint64_t buffersOffset() const {
    return tensorsOffset() + (progressCount ? tensorCount * tensorRoom : 0);
  }
  constexpr uint64_t sizesOffset() const { return buffersOffset() + (tensorCount * pointerRoom); }
  constexpr uint64_t messagesOffset() const {
    return sizesOffset() + (sizeCount * sizeof(int32_t));
  }
  constexpr uint64_t stringsOffset() const {
    return alignUp(messagesOffset() + (2 * messageBytes));
  }
  constexpr uint64_t bytes() const { return stringsOffset() + alignUp(stringCount * stringRoom); }
};

/// A caller's workspace: slack for alignment, the session's record, and the target's part.
constexpr uint64_t callerWorkspaceBytes(uint64_t recordBytes, uint64_t targetBytes) {
  return cacheLine + recordBytes + targetBytes;
}

/// A tensor that a session keeps from run to run.
struct State {
  enum Kind : uint8_t {
    /// A decoder's run writes only past the tokens so far.
    Cache,
    /// Only a decoder's run that finds no tokens writes it.
    Context,
    /// Each of a decoder's runs replaces it, and `spare` has what to go back to if that fails.
    Rewritten,
    /// A `--state` pair. Its two sides take turns at `offset` and at `spare`.
    Swapped,
    /// A pair whose plans read no input, and count on its value being in the output.
    InPlace,
  };
  Kind kind;
  const char *name;
  /// In the memory of all states.
  uint64_t offset, spare, bytes;
  /// A cache is `rows` of equal size, in each of which a token takes `tokenBytes`.
  uint64_t rows, tokenBytes;
  /// A pair's two sides, among the inputs and then the outputs.
  uint32_t input, output;
};

/// What `castnn_location::base` counts. The inputs and then the outputs start at `FirstTensor`.
enum Base : uint8_t { Arena, OpWorkspace, Weights, Sizes, States, FirstTensor };

/// The CPU backend's workspace: its state, the bases, the arena, the per-op workspace, a record
/// for each thread, and each thread's scratch memory.
struct CpuLayout {
  uint64_t tensorCount, arenaBytes, opWorkspaceBytes, scratchBytes;

  constexpr uint64_t arenaOffset() const {
    return cpuStateRoom + alignUp((FirstTensor + tensorCount) * pointerRoom);
  }
  constexpr uint64_t opWorkspaceOffset() const { return arenaOffset() + alignUp(arenaBytes); }
  constexpr uint64_t threadsOffset() const {
    return opWorkspaceOffset() + alignUp(opWorkspaceBytes);
  }
  constexpr uint64_t bytesPerThread() const { return threadRoom + alignUp(scratchBytes); }
  constexpr uint64_t bytes(uint64_t threads) const {
    return threadsOffset() + (threads * bytesPerThread());
  }
};

/// The start of a weights file, little-endian. The pool follows it.
struct WeightHeader {
  char magic[24] = "Written by castnn";
  uint64_t version = 1;
  uint64_t poolBytes = 0;
  uint64_t fingerprint = 0;
  uint64_t reserved[2] = {};
};
static_assert(sizeof(WeightHeader) == cacheLine);

} // namespace CASTNN_NAMESPACE
