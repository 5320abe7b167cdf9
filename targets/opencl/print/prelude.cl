// The start of every program.
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

// Each product is rounded, as on a CPU, unless a kernel asks for castnn_fma. That fuses where the
// device can at no cost: elsewhere `fma` may run in software.
#pragma OPENCL FP_CONTRACT OFF
#if defined(CASTNN_FAST_FMA) || defined(FP_FAST_FMAF)
#define castnn_fma fma
#else
#define castnn_fma mad
#endif

// OpenCL lets a quotient or a square root be 3 ulp off, which would make floor(49 / 49) zero.
#ifdef CASTNN_ROUNDED_DIVISION
#define castnn_divide_float(a, b) ((a) / (b))
#define castnn_divide_float4(a, b) ((a) / (b))
#define castnn_sqrt_float sqrt
#define castnn_sqrt_float4 sqrt
#else
// These correct the device's estimate by its remainder. As an integer that is exact, and so small
// that the products behind it may wrap around.
float castnn_divide_float(float a, float b) {
  if (a == 0 || b == 0 || !isfinite(a) || !isfinite(b))
    return a / b;
  int exponent_a, exponent_b;
  const float x = frexp(fabs(a), &exponent_a), y = frexp(fabs(b), &exponent_b);
  const int shift = x < y ? 24 : 23, divisor = (int)(y * 0x1p24f);
  const float estimate = x / y;
  uint digits = (uint)(estimate * (float)(1 << shift));
  int rest = as_int(((uint)(x * 0x1p24f) << shift) - digits * (uint)divisor);
  for (; rest > divisor / 2; rest -= divisor)
    ++digits;
  for (; rest < -(divisor / 2); rest += divisor)
    --digits;
  // A denormal loses more digits, and the remainder must break a tie among those.
  const int exponent = exponent_a - exponent_b - shift, lost = -149 - exponent;
  if (lost > 0 && lost <= 24 && digits << (32 - lost) == 1u << 31)
    digits += (rest > 0) - (rest < 0);
  const float size = ldexp((float)digits, exponent);
  return (a < 0) != (b < 0) ? -size : size;
}

float castnn_sqrt_float(float a) {
  if (a <= 0 || !isfinite(a))
    return sqrt(a);
  int exponent;
  const float fraction = frexp(a, &exponent), x = fraction * (exponent & 1 ? 2.0f : 4.0f);
  const float estimate = sqrt(x);
  int digits = (int)(estimate * 0x1p23f);
  int rest = as_int(((uint)(x * 0x1p23f) << 23) - (uint)digits * (uint)digits);
  for (; rest > digits; ++digits)
    rest -= 2 * digits + 1;
  for (; rest <= -digits; --digits)
    rest += 2 * digits - 1;
  return ldexp((float)digits, (exponent - (exponent & 1 ? 1 : 2)) / 2 - 23);
}

float4 castnn_divide_float4(float4 a, float4 b) {
  return (float4)(castnn_divide_float(a.s0, b.s0), castnn_divide_float(a.s1, b.s1),
                  castnn_divide_float(a.s2, b.s2), castnn_divide_float(a.s3, b.s3));
}

float4 castnn_sqrt_float4(float4 a) {
  return (float4)(castnn_sqrt_float(a.s0), castnn_sqrt_float(a.s1), castnn_sqrt_float(a.s2),
                  castnn_sqrt_float(a.s3));
}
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
#ifdef CASTNN_TENSOR_CORES
  ushort rounded;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(rounded) : "f"(value));
  return rounded;
#else
  const uint bits = as_uint(value);
  return value != value ? (bits >> 16) | 64 : (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16;
#endif
}

float4 castnn_from_f16x4(ushort4 bits) { return vload_half4(0, (const half *)&bits); }

ushort4 castnn_to_f16x4(float4 values) {
  ushort4 bits;
  vstore_half4_rte(values, 0, (half *)&bits);
  return bits;
}

float4 castnn_from_bf16x4(ushort4 bits) { return as_float4(convert_uint4(bits) << 16); }

ushort4 castnn_to_bf16x4(float4 values) {
  return (ushort4)(castnn_to_bf16(values.s0), castnn_to_bf16(values.s1), castnn_to_bf16(values.s2),
                   castnn_to_bf16(values.s3));
}

// Adds the products of the four int8 in each lane of `a` and `b` to that lane of `sums`.
#ifdef CASTNN_DP4A
int castnn_dp4a(int a, int b, int sum) {
  asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
  return sum;
}
int4 castnn_dot_int8(int4 a, int4 b, int4 sums) {
  return (int4)(castnn_dp4a(a.s0, b.s0, sums.s0), castnn_dp4a(a.s1, b.s1, sums.s1),
                castnn_dp4a(a.s2, b.s2, sums.s2), castnn_dp4a(a.s3, b.s3, sums.s3));
}
#else
int4 castnn_dot_int8(int4 a, int4 b, int4 sums) {
  return sums + (a << 24 >> 24) * (b << 24 >> 24) + (a << 16 >> 24) * (b << 16 >> 24) +
         (a << 8 >> 24) * (b << 8 >> 24) + (a >> 24) * (b >> 24);
}
#endif
