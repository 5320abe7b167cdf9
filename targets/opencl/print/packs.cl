
// Functions on packs, which are 32 bits of neighbouring terms; dialects/opencl/PackOps.td describes
// them. Each has an emulation in OpenCL C 1.1, for tests on devices that lack the instruction.

#ifdef CASTNN_FP16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
int4 castnn_half_fma(int a, int4 b, int4 sums) {
  return as_int4(mad(as_half8((int4)(a)), as_half8(b), as_half8(sums)));
}
#else
int4 castnn_half_fma(int a, int4 b, int4 sums) {
  const float8 x = vload_half8(0, (const half *)&b), y = vload_half8(0, (const half *)&sums);
  vstore_half8_rte(vload_half2(0, (const half *)&a).s01010101 * x + y, 0, (half *)&sums);
  return sums;
}
#endif

float4 castnn_half_sum(int4 packs) {
  const float8 terms = vload_half8(0, (const half *)&packs);
  return terms.even + terms.odd;
}

#ifdef CASTNN_TENSOR_CORES
#define CASTNN_WARPS(group_size)

#define CASTNN_MMA(name, T, constraint, shape_and_types)                                           \
  T castnn_mma_##name(int4 a, int b0, int b1, T c) {                                               \
    asm volatile("mma.sync.aligned." shape_and_types                                               \
                 " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                \
                 : constraint(c.s0), constraint(c.s1), constraint(c.s2), constraint(c.s3)          \
                 : "r"(a.s0), "r"(a.s1), "r"(a.s2), "r"(a.s3), "r"(b0), "r"(b1));                  \
    return c;                                                                                      \
  }
CASTNN_MMA(f16, float4, "+f", "m16n8k16.row.col.f32.f16.f16.f32")
CASTNN_MMA(bf16, float4, "+f", "m16n8k16.row.col.f32.bf16.bf16.f32")
CASTNN_MMA(tf32, float4, "+f", "m16n8k8.row.col.f32.tf32.tf32.f32")
CASTNN_MMA(int8, int4, "+r", "m16n8k32.row.col.s32.s8.s8.s32")

int castnn_tf32(int bits) {
#if CASTNN_TENSOR_CORES >= 9
  asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(bits) : "f"(as_float(bits)));
#else
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(as_float(bits)));
#endif
  return bits;
}

int4 castnn_load_ahead(global const void *from) {
  int4 packs;
  asm volatile("ld.global.v4.b32 {%0, %1, %2, %3}, [%4];"
               : "=r"(packs.s0), "=r"(packs.s1), "=r"(packs.s2), "=r"(packs.s3)
               : "l"(from)
               : "memory");
  return packs;
}

int4 castnn_load_matrices(local const int *row) {
  int4 packs;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(packs.s0), "=r"(packs.s1), "=r"(packs.s2), "=r"(packs.s3)
               : "r"((uint)(size_t)row)
               : "memory");
  return packs;
}

float castnn_shuffle_xor(float value, int mask) {
  asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+f"(value) : "r"(mask));
  return value;
}

void castnn_copy_async(local int *to, global const void *from, bool inside) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               :
               : "r"((uint)(size_t)to), "l"(from), "r"(inside ? 16 : 0)
               : "memory");
}
#define castnn_commit_copies() asm volatile("cp.async.commit_group;" : : : "memory")
#define castnn_await_copies(pending)                                                               \
  asm volatile("cp.async.wait_group " #pending ";" : : : "memory")

float castnn_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

#define CASTNN_BINARY(name, instruction)                                                           \
  float castnn_fast_##name##_float(float a, float b) {                                             \
    asm(instruction " %0, %0, %1;" : "+f"(a) : "f"(b));                                            \
    return a;                                                                                      \
  }
CASTNN_BINARY(divide, "div.full.f32")
CASTNN_BINARY(max, "max.NaN.f32")
CASTNN_BINARY(min, "min.NaN.f32")

#else
// The lanes of a warp pass values through local memory. Its two halves take turns, so that one
// barrier for each exchange is enough.
#define CASTNN_WARPS(group_size)                                                                   \
  local int castnn_lanes[2 * 6 * group_size];                                                      \
  int castnn_turn = 0
#define CASTNN_EXCHANGE(a, b0, b1) castnn_exchange(castnn_lanes, castnn_turn ^= 1, a, b0, b1)

// Gives the six values of each lane of the warp.
local const int *castnn_exchange(local int *lanes, int turn, int4 a, int b0, int b1) {
  local int *own = lanes + 6 * (turn * get_local_size(0) + get_local_id(0));
  vstore4(a, 0, own);
  own[4] = b0;
  own[5] = b1;
  barrier(CLK_LOCAL_MEM_FENCE);
  return own - 6 * (get_local_id(0) % 32);
}

float2 castnn_terms_f16(int pack) { return vload_half2(0, (const half *)&pack); }
float2 castnn_terms_bf16(int pack) { return as_float2((int2)(pack << 16, pack & -65536)); }
float2 castnn_terms_tf32(int pack) { return (float2)(as_float(pack & -8192), 0.0f); }

// The three steps lead to the next column of `rights`, the next pack, and the next four packs.
#define CASTNN_MMA(name, T, product)                                                               \
  T castnn_multiply_##name(local const int *warp, local const int *rights, int column, int pack,   \
                           int four_packs, T sums) {                                               \
    const int g = get_local_id(0) % 32 / 4, t = get_local_id(0) % 4;                               \
    for (int k = 0; k < 8; ++k) {                                                                  \
      const int2 a = vload2(k / 4, warp + 6 * (4 * g + k % 4));                                    \
      local const int *b = rights + 2 * t * column + k % 4 * pack + k / 4 * four_packs;            \
      sums += (T)(product(name, a.s0, b[0]), product(name, a.s0, b[column]),                       \
                  product(name, a.s1, b[0]), product(name, a.s1, b[column]));                      \
    }                                                                                              \
    return sums;                                                                                   \
  }                                                                                                \
  T castnn_exchanged_##name(local const int *warp, T sums) {                                       \
    return castnn_multiply_##name(warp, warp + 4, 24, 6, 1, sums);                                 \
  }
#define CASTNN_FLOATS(name, a, b) dot(castnn_terms_##name(a), castnn_terms_##name(b))
#define CASTNN_INTEGERS(name, a, b) castnn_dot_int8((int4)(a), (int4)(b), (int4)(0)).s0
CASTNN_MMA(f16, float4, CASTNN_FLOATS)
CASTNN_MMA(bf16, float4, CASTNN_FLOATS)
CASTNN_MMA(tf32, float4, CASTNN_FLOATS)
CASTNN_MMA(int8, int4, CASTNN_INTEGERS)
#define castnn_mma_f16(a, b0, b1, c) castnn_exchanged_f16(CASTNN_EXCHANGE(a, b0, b1), c)
#define castnn_mma_bf16(a, b0, b1, c) castnn_exchanged_bf16(CASTNN_EXCHANGE(a, b0, b1), c)
#define castnn_mma_tf32(a, b0, b1, c) castnn_exchanged_tf32(CASTNN_EXCHANGE(a, b0, b1), c)
#define castnn_mma_int8(a, b0, b1, c) castnn_exchanged_int8(CASTNN_EXCHANGE(a, b0, b1), c)

int castnn_tf32(int bits) {
  return isnan(as_float(bits)) ? 0x7FFFE000 : (bits + 0xFFF + (bits >> 13 & 1)) & -8192;
}

int4 castnn_own_packs(local const int *warp) {
  local const int *own = warp + 6 * (get_local_id(0) % 32 / 4) + get_local_id(0) % 4;
  return (int4)(own[0], own[48], own[96], own[144]);
}
#define castnn_load_matrices(row) castnn_own_packs(CASTNN_EXCHANGE(vload4(0, row), 0, 0))
#define castnn_shuffle_xor(value, mask)                                                            \
  as_float(CASTNN_EXCHANGE((int4)(as_int(value)), 0, 0)[6 * (get_local_id(0) % 32 ^ mask)])

void castnn_copy_async(local int *to, global const void *from, bool inside) {
  *(local int4 *)to = inside ? *(global const int4 *)from : (int4)(0);
}
#define castnn_load_ahead(from) (*(global const int4 *)(from))
#define castnn_commit_copies()
#define castnn_await_copies(pending)

#define castnn_exp2 exp2
#define castnn_fast_divide_float castnn_divide_float
#define castnn_fast_max_float castnn_max_float
#define castnn_fast_min_float castnn_min_float
#endif

int4 castnn_round_to_tf32(int4 a) {
  return (int4)(castnn_tf32(a.s0), castnn_tf32(a.s1), castnn_tf32(a.s2), castnn_tf32(a.s3));
}

// For kernels whose products are rounded far more than these functions' results.
float castnn_fast_exp_float(float x) { return castnn_exp2(x * M_LOG2E_F); }

// Within 1e-6 of erf, which is too coarse near 0 unless 1 is added to it, as GELU does.
float castnn_fast_erf_float(float x) {
  const float a = fabs(x);
  const float high = castnn_fma(castnn_fma(-0.0029524451f, a, 0.029620948f), a, -0.14870367f);
  const float slope = castnn_fma(castnn_fma(high, a, -0.91849174f), a, -1.6278914f);
  return copysign(1 - castnn_exp2(slope * a), x);
}

#define CASTNN_UNARY4(f)                                                                           \
  float4 f##4(float4 a) { return (float4)(f(a.s0), f(a.s1), f(a.s2), f(a.s3)); }
#define CASTNN_BINARY4(f)                                                                          \
  float4 f##4(float4 a, float4 b) {                                                                \
    return (float4)(f(a.s0, b.s0), f(a.s1, b.s1), f(a.s2, b.s2), f(a.s3, b.s3));                   \
  }
CASTNN_UNARY4(castnn_fast_exp_float)
CASTNN_UNARY4(castnn_fast_erf_float)
CASTNN_BINARY4(castnn_fast_divide_float)
CASTNN_BINARY4(castnn_fast_max_float)
CASTNN_BINARY4(castnn_fast_min_float)
