// The start of every program.
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

// Unlike fmax and fmin, these keep NaN.
#define CASTNN_EXTREMES(T)                                                                         \
  T castnn_max_##T(T a, T b) { return ((a > b) | (a != a)) ? a : b; }                              \
  T castnn_min_##T(T a, T b) { return ((a < b) | (a != a)) ? a : b; }
CASTNN_EXTREMES(float)
CASTNN_EXTREMES(float4)
#ifdef cl_khr_fp64
CASTNN_EXTREMES(double)
#endif

// 16-bit floats are held as their bits, which needs no extension.
float castnn_from_f16(ushort bits) { return vload_half(0, (const half *)&bits); }

ushort castnn_to_f16(float value) {
  ushort bits;
  vstore_half_rte(value, 0, (half *)&bits);
  return bits;
}

float castnn_from_bf16(ushort bits) { return as_float((uint)bits << 16); }

ushort castnn_to_bf16(float value) {
  const uint bits = as_uint(value);
  return value != value ? (bits >> 16) | 64 : (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16;
}
