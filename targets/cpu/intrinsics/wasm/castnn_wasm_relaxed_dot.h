// The relaxed dot product of int8. Where its second operand has all eight bits, an engine may take
// that as signed or not, and may saturate. Its choice is fixed, so a kernel asks first.
// SPDX-License-Identifier: MIT-0
#pragma once

constexpr auto castnn_sign_bits = static_cast<int32_t>(0x80808080);

/// Adds the products of the bytes in `a` and the int8 in `b` to `sum`.
CASTNN_INLINE vi vi_relaxed_dot([[maybe_unused]] vi a, [[maybe_unused]] vi b, vi sum) {
  return CASTNN_RELAXED_OR(wasm_i32x4_relaxed_dot_i8x16_i7x16_add(b, a, sum), sum);
}

/// Whether it is exact, for the largest products of one type.
template <bool IsUnsigned>
CASTNN_INLINE bool castnn_dot_takes() {
  const vi sums = vi_relaxed_dot(vi_splat(IsUnsigned ? -1 : castnn_sign_bits),
                                 vi_splat(castnn_sign_bits), vi_splat(0));
  return sums[0] == 4 * (IsUnsigned ? 255 : -128) * -128;
}

/// True with VNNI, and with ARM's SDOT.
CASTNN_INLINE bool castnn_has(const castnn_call *, uint32_t) {
#ifdef CASTNN_NO_EXTENSIONS
  return false;
#else
  return castnn_dot_takes<true>() || castnn_dot_takes<false>();
#endif
}

/// The sign bit of each byte, unless the engine takes such bytes as they are.
template <int IsUnsigned>
CASTNN_INLINE int32_t castnn_sign_flip() {
  return castnn_dot_takes<IsUnsigned != 0>() ? 0 : castnn_sign_bits;
}

/// The first four int16 of `a` as bytes, in every lane.
template <int IsUnsigned>
CASTNN_INLINE vi vi_narrow_step(vi a, vi flips) {
  vi bytes = IsUnsigned ? wasm_u8x16_narrow_i16x8(a, a) : wasm_i8x16_narrow_i16x8(a, a);
  return wasm_i32x4_shuffle(bytes, bytes, 0, 0, 0, 0) ^ flips;
}

/// Of two steps with a pair of bytes for each of eight columns: all four, for half of the columns.
template <int Half>
CASTNN_INLINE vi vi_zip_steps(vi first, vi second) {
  constexpr int at = 4 * Half;
  return wasm_i16x8_shuffle(first, second, at, at + 8, at + 1, at + 9, at + 2, at + 10, at + 3,
                            at + 11);
}
