
// Hopper's `wgmma`, and its emulation; dialects/opencl/PackOps.td describes them.

#if CASTNN_TENSOR_CORES == 9
// An instruction names each of its sums: half as many as it has columns.
#define CASTNN_SUMS_32(c, s, i)                                                                    \
  c(s[i]), c(s[i + 1]), c(s[i + 2]), c(s[i + 3]), c(s[i + 4]), c(s[i + 5]), c(s[i + 6]),           \
      c(s[i + 7]), c(s[i + 8]), c(s[i + 9]), c(s[i + 10]), c(s[i + 11]), c(s[i + 12]),             \
      c(s[i + 13]), c(s[i + 14]), c(s[i + 15])
#define CASTNN_SUMS_64(c, s, i) CASTNN_SUMS_32(c, s, i), CASTNN_SUMS_32(c, s, i + 16)
#define CASTNN_SUMS_96(c, s, i) CASTNN_SUMS_64(c, s, i), CASTNN_SUMS_32(c, s, i + 32)
#define CASTNN_SUMS_128(c, s, i) CASTNN_SUMS_64(c, s, i), CASTNN_SUMS_64(c, s, i + 32)
#define CASTNN_SUMS_192(c, s, i) CASTNN_SUMS_128(c, s, i), CASTNN_SUMS_64(c, s, i + 64)

#define CASTNN_TEN(n)                                                                              \
  ",%" #n "0,%" #n "1,%" #n "2,%" #n "3,%" #n "4,%" #n "5,%" #n "6,%" #n "7,%" #n "8,%" #n "9"
#define CASTNN_TO_29 "{%0,%1,%2,%3,%4,%5,%6,%7,%8,%9" CASTNN_TEN(1) CASTNN_TEN(2)
#define CASTNN_TO_47 CASTNN_TO_29 CASTNN_TEN(3) ",%40,%41,%42,%43,%44,%45,%46,%47"
#define CASTNN_TO_59 CASTNN_TO_47 ",%48,%49" CASTNN_TEN(5)
#define CASTNN_TO_89 CASTNN_TO_59 CASTNN_TEN(6) CASTNN_TEN(7) CASTNN_TEN(8)
#define CASTNN_OPERANDS_64 CASTNN_TO_29 ",%30,%31}, {%32,%33,%34,%35}, %36"
#define CASTNN_OPERANDS_96 CASTNN_TO_47 "}, {%48,%49,%50,%51}, %52"
#define CASTNN_OPERANDS_128 CASTNN_TO_59 ",%60,%61,%62,%63}, {%64,%65,%66,%67}, %68"
#define CASTNN_OPERANDS_192 CASTNN_TO_89 ",%90,%91,%92,%93,%94,%95}, {%96,%97,%98,%99}, %100"

#define CASTNN_INSTRUCTION_f16(operands) "k16.f32.f16.f16 " operands ", 1, 1, 1, 0;"
#define CASTNN_INSTRUCTION_bf16(operands) "k16.f32.bf16.bf16 " operands ", 1, 1, 1, 0;"
#define CASTNN_INSTRUCTION_tf32(operands) "k8.f32.tf32.tf32 " operands ", 1, 1, 1;"
#define CASTNN_INSTRUCTION_int8(operands) "k32.s32.s8.s8 " operands ", 1;"
#define CASTNN_REGISTER_float "+f"
#define CASTNN_REGISTER_int "+r"

// In units of 16 bytes: the address, the step to the next four packs, and that to the next eight
// columns.
ulong castnn_descriptor(local const int *rights, uint columns) {
  return upsample(8u, columns << 16 | (uint)(size_t)rights >> 4);
}

#define castnn_start_products(input, T, columns, left, rights, sums)                               \
  asm volatile("wgmma.fence.sync.aligned;\n"                                                       \
               "wgmma.mma_async.sync.aligned.m64n" #columns                                        \
               CASTNN_INSTRUCTION_##input(CASTNN_OPERANDS_##columns)                               \
               "\nwgmma.commit_group.sync.aligned;"                                                \
               : CASTNN_SUMS_##columns(CASTNN_REGISTER_##T, sums, 0)                               \
               : "r"((left).s0), "r"((left).s1), "r"((left).s2), "r"((left).s3),                   \
                 "l"(castnn_descriptor(rights, columns))                                           \
               : "memory")
#define castnn_await_products(T, columns, sums)                                                    \
  asm volatile("wgmma.wait_group.sync.aligned 0;"                                                  \
               : CASTNN_SUMS_##columns(CASTNN_REGISTER_##T, sums, 0)                               \
               :                                                                                   \
               : "memory")
#define castnn_publish_stores() asm volatile("fence.proxy.async.shared::cta;" : : : "memory")
#define castnn_prefetch(from) asm volatile("prefetch.global.L2 [%0];" : : "l"(from))

#elif !defined(CASTNN_TENSOR_CORES)
#define castnn_start_products(input, T, columns, left, rights, sums)                               \
  do {                                                                                             \
    local const int *castnn_warp = CASTNN_EXCHANGE(left, 0, 0);                                    \
    for (int castnn_i = 0; castnn_i < columns / 8; ++castnn_i)                                     \
      vstore4(castnn_multiply_##input(castnn_warp, (rights) + 32 * castnn_i, 4, 1, 4 * columns,    \
                                      vload4(castnn_i, sums)),                                     \
              castnn_i, sums);                                                                     \
  } while (0)
#define castnn_await_products(T, columns, sums)
#define castnn_publish_stores()
#define castnn_prefetch(from)
#endif
