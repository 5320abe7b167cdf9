// AVX-512's vectors, and the tile registers of AMX. A tile's number is part of the instruction.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_avx512_vectors.h"

#ifdef CASTNN_EMULATE_VECTORS
#include <emulated_tiles.h> // castnn's tests supply the instructions.
#elif defined(CASTNN_GNU_C)

// Unlike GCC's intrinsics, these tell the compiler that they touch memory.
CASTNN_INLINE void tile_load_shapes(const void *shapes) {
  __asm__ volatile("ldtilecfg {(%0)|[%0]}" : : "r"(shapes) : "memory");
}
CASTNN_INLINE void tile_release() { __asm__ volatile("tilerelease"); }

template <int Tile>
CASTNN_INLINE void tile_zero() {
  __asm__ volatile("tilezero {%%|}tmm%c0" : : "i"(Tile));
}

#define CASTNN_TILE_LOAD(name, instruction)                                                        \
  template <int Tile>                                                                              \
  CASTNN_INLINE void name(const void *from, ptrdiff_t strideBytes) {                               \
    __asm__ volatile(#instruction " {(%1,%2,1), %%tmm%c0|tmm%c0, [%1+%2*1]}"                       \
                     :                                                                             \
                     : "i"(Tile), "r"(from), "r"(strideBytes)                                      \
                     : "memory");                                                                  \
  }

template <int Tile>
CASTNN_INLINE void tile_store(void *to, ptrdiff_t strideBytes) {
  __asm__ volatile("tilestored {%%tmm%c0, (%1,%2,1)|[%1+%2*1], tmm%c0}"
                   :
                   : "i"(Tile), "r"(to), "r"(strideBytes)
                   : "memory");
}

#define CASTNN_TILE_DOT(name, instruction, intrinsic)                                              \
  template <int Sum, int Left, int Right>                                                          \
  CASTNN_INLINE void name() {                                                                      \
    __asm__ volatile(#instruction " {%%tmm%c2, %%tmm%c1, %%tmm%c0|tmm%c0, tmm%c1, tmm%c2}"         \
                     :                                                                             \
                     : "i"(Sum), "i"(Left), "i"(Right));                                           \
  }

#else

CASTNN_INLINE void tile_load_shapes(const void *shapes) { _tile_loadconfig(shapes); }
CASTNN_INLINE void tile_release() { _tile_release(); }

template <int Tile>
CASTNN_INLINE void tile_zero() {
  _tile_zero(Tile);
}

#define CASTNN_TILE_LOAD(name, instruction)                                                        \
  template <int Tile>                                                                              \
  CASTNN_INLINE void name(const void *from, ptrdiff_t strideBytes) {                               \
    _tile_loadd(Tile, from, strideBytes);                                                          \
  }

template <int Tile>
CASTNN_INLINE void tile_store(void *to, ptrdiff_t strideBytes) {
  _tile_stored(Tile, to, strideBytes);
}

#define CASTNN_TILE_DOT(name, instruction, intrinsic)                                              \
  template <int Sum, int Left, int Right>                                                          \
  CASTNN_INLINE void name() {                                                                      \
    intrinsic(Sum, Left, Right);                                                                   \
  }

#endif

#ifndef CASTNN_EMULATE_VECTORS
CASTNN_TILE_LOAD(tile_load, tileloadd)
CASTNN_TILE_LOAD(tile_stream, tileloaddt1)
CASTNN_TILE_DOT(tile_dot_bf16, tdpbf16ps, _tile_dpbf16ps)
CASTNN_TILE_DOT(tile_dot_uint8, tdpbusd, _tile_dpbusd)
CASTNN_TILE_DOT(tile_dot_int8, tdpbssd, _tile_dpbssd)
#endif

/// Four tiles of accumulators, two of the left operand and two of the right. Each task does this,
/// since it cannot know its thread, nor who else has used that thread's tiles.
template <int StepBytes>
CASTNN_INLINE void tile_configure() {
  struct Shapes {
    uint8_t palette, firstRow, reserved[14];
    uint16_t rowBytes[16];
    uint8_t rows[16];
  };
  alignas(64) static constexpr Shapes shapes = {
      1,
      0,
      {},
      {64, 64, 64, 64, StepBytes, StepBytes, 64, 64},
      {16, 16, 16, 16, 16, 16, StepBytes / 4, StepBytes / 4}};
  tile_load_shapes(&shapes);
}
