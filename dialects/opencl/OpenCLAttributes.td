// The schedules of the OpenCL target.
#ifndef CASTNN_OPENCL_ATTRIBUTES_TD
#define CASTNN_OPENCL_ATTRIBUTES_TD

include "dialects/graph/Parameters.td"
include "dialects/graph/Schedule.td"

def OpenCL_Dialect : Dialect {
  let name = "opencl";
  let cppNamespace = "::castnn::opencl";
  let summary = "How the kernels of an OpenCL device are spread over work-items";
  let description = [{
    A schedule describes an op's first choice. Plainer kernels for lesser devices follow from it.
  }];
  let useDefaultAttributePrinterParser = 1;
}

def OpenCL_DeviceAttr : AttrDef<OpenCL_Dialect, "Device"> {
  let mnemonic = "device";
  let summary = "What sizes the work-groups of reductions, which have no schedule of their own";
  let parameters = (ins "int64_t":$max_group_size, "int64_t":$local_bytes, "int64_t":$busy_items);
  let assemblyFormat = "`<` struct(params) `>`";
}

def OpenCL_MmaInput : NamedEnumParameter<"::castnn::opencl::MmaInput">;

def OpenCL_MmaAttr : AttrDef<OpenCL_Dialect, "Mma"> {
  let mnemonic = "mma";
  let summary = "A GEMM on tensor cores";
  let description = [{
    A work-group computes `rows` x `columns` results, `depth` packs in each step. A warp has
    `warp_rows` x `warp_columns` accumulators, over one of `slices` parts of each step. With
    `stages`, local memory holds so many steps of the left operand.
  }];
  let parameters = (ins OpenCL_MmaInput:$input, "int64_t":$rows, "int64_t":$columns,
                        "int64_t":$depth, "int64_t":$warp_rows, "int64_t":$warp_columns,
                        CountParameter:$slices, DefaultValuedParameter<"int64_t", "0">:$stages,
                        CountParameter:$splits);
  let assemblyFormat = "`<` struct(params) `>`";
}

def OpenCL_GemmAttr : ScheduleAttr<OpenCL_Dialect, "Gemm", "gemm"> {
  let summary = "A matmul, an implicit GEMM, or the GEMMs of Winograd's algorithm";
  let description = [{
    A work-group computes `rows` x `columns` results, `depth` terms in each step. A work-item has
    `item_rows` x `item_columns` accumulators, over one of `slices` parts of each step. With
    `transposes`, local memory holds the left operand depth-major. Several `splits` make it split-K.

    A device with tensor cores takes `mma` instead, or `wgmma` if it has warpgroups. With `fp16`,
    one that has `cl_khr_fp16` multiplies in that.
  }];
  let parameters = (ins "int64_t":$rows, "int64_t":$columns, "int64_t":$depth, "int64_t":$item_rows,
                        "int64_t":$item_columns, CountParameter:$slices,
                        NamedEnumParameter<"::castnn::opencl::Staging">:$staging,
                        FlagParameter:$transposes, CountParameter:$splits, FlagParameter:$fp16,
                        OptionalParameter<"MmaAttr">:$mma, OptionalParameter<"MmaAttr">:$wgmma);
}

def OpenCL_PrologueAttr : ScheduleAttr<OpenCL_Dialect, "Prologue", "prologue"> {
  let summary = "A fused group of a norm or a depthwise layer, and the GEMM that takes its result";
  let description = [{
    Each work-group of `mma` first computes its rows of the left operand, into local memory. A
    device with no tensor cores runs the layers one after another, by their own schedules.
  }];
  let parameters = (ins "MmaAttr":$mma);
  let genVerifyDecl = 0;
}

def OpenCL_BlockGemmAttr : ScheduleAttr<OpenCL_Dialect, "BlockGemm", "block_gemm"> {
  let summary = "A matmul that multiplies by its weights' codes, and scales the sum of each block";
  let description = [{
    The sizes are those of `#opencl.gemm`. With `int8` a first kernel rounds the left operand.
  }];
  let parameters = (ins "int64_t":$rows, "int64_t":$columns, "int64_t":$item_rows,
                        CountParameter:$slices, CountParameter:$splits, FlagParameter:$int8);
}

def OpenCL_WindowAttr : ScheduleAttr<OpenCL_Dialect, "Window", "window"> {
  let summary = "A sliding window, with `run` neighbouring outputs for each work-item";
  let description = [{
    With `shares_lines`, each line of a window has a work-item of its own. With `unrolls`, a large
    window has no loop over its lines.
  }];
  let parameters = (ins "int64_t":$run, FlagParameter:$shares_lines, FlagParameter:$unrolls);
}

def OpenCL_RowsAttr : ScheduleAttr<OpenCL_Dialect, "Rows", "rows"> {
  let summary = "A work-group has `teams` teams of `members` work-items, and each team a row";
  let parameters = (ins "int64_t":$members, "int64_t":$teams);
}

def OpenCL_MmaAttentionAttr : AttrDef<OpenCL_Dialect, "MmaAttention"> {
  let mnemonic = "mma_attention";
  let summary = "Attention on tensor cores; each of `warps` takes `rows` queries, by blocks of `keys`";
  let parameters = (ins OpenCL_MmaInput:$input, "int64_t":$warps, "int64_t":$rows, "int64_t":$keys);
  let assemblyFormat = "`<` struct(params) `>`";
}

def OpenCL_AttentionAttr : ScheduleAttr<OpenCL_Dialect, "Attention", "attention"> {
  let summary = "Fused attention; each of a group's `teams` takes `rows` queries";
  let description = [{
    At most `parts` groups share the keys of a long sequence. A device with tensor cores takes `mma`.
  }];
  let parameters = (ins "int64_t":$members, "int64_t":$teams, "int64_t":$rows,
                        CountParameter:$parts, OptionalParameter<"MmaAttentionAttr">:$mma);
}

def OpenCL_DecodingAttr : ScheduleAttr<OpenCL_Dialect, "Decoding", "decoding"> {
  let summary = "Fused attention; a group's `teams` share the keys of `rows` queries";
  let description = [{
    Several groups share longer sequences: one for each `part_keys` keys, and at most `parts`.
  }];
  let parameters = (ins "int64_t":$members, "int64_t":$teams, "int64_t":$rows, "int64_t":$part_keys,
                        CountParameter:$parts);
}

#endif
