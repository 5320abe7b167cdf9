// The schedules of the CPU targets.
#ifndef CASTNN_CPU_ATTRIBUTES_TD
#define CASTNN_CPU_ATTRIBUTES_TD

include "dialects/graph/Parameters.td"
include "dialects/graph/Schedule.td"

def Cpu_Dialect : Dialect {
  let name = "cpu";
  let cppNamespace = "::castnn::cpu";
  let summary = "How the kernels of a CPU are tiled, blocked and shared among threads";
  let useDefaultAttributePrinterParser = 1;
}

def Cpu_GemmAttr : ScheduleAttr<Cpu_Dialect, "Gemm", "gemm"> {
  let summary = "A blocked GEMM: a matmul, or an int8 pointwise convolution";
  let description = [{
    The microkernel uses `instruction` on a tile of at most `tile_rows` x `strip_width`. The right
    operand is packed in panels of `panel_width` columns, of which a strip has one or more. A block
    of `block_strips` strips, at most `block_depth` steps deep, stays in cache while a task's tiles
    pass over it.

    Lines, the tiles of a line, and blocks are shared among so many tasks each. With `keeps_columns`
    neighbouring tasks have the same blocks, and else the same rows. `prefetches` fetches the next
    block ahead of time, and `streams` the weights of a tile that reads each once.

    With `uses_extension`, the CPUs that have an optional instruction for these operands use that.
  }];
  let parameters = (ins StringRefParameter<>:$instruction, "int64_t":$tile_rows,
                        "int64_t":$strip_width, "int64_t":$panel_width, "int64_t":$block_strips,
                        "int64_t":$block_depth, CountParameter:$line_tasks,
                        CountParameter:$tile_tasks, CountParameter:$column_tasks,
                        FlagParameter:$keeps_columns, FlagParameter:$prefetches,
                        FlagParameter:$streams, FlagParameter:$uses_extension);
}

def Cpu_UnpackedGemmAttr : ScheduleAttr<Cpu_Dialect, "UnpackedGemm", "unpacked_gemm"> {
  let summary = "A matmul of few rows that reads its right operand in place";
  let description = [{
    With `dots` a vector's lanes run along the depth, and else along the columns. An item of work is
    `block_width` columns, over one of `depth_parts` parts of the depth, in passes of `block_depth`.
    With `keeps_rows` a tile's rows go through all strips of the block before the next rows do.
  }];
  let parameters = (ins FlagParameter:$dots, "int64_t":$tile_rows, "int64_t":$strip_width,
                        "int64_t":$block_width, "int64_t":$block_depth,
                        CountParameter:$depth_parts, FlagParameter:$keeps_rows);
}

def Cpu_BlockGemmAttr : ScheduleAttr<Cpu_Dialect, "BlockGemm", "block_gemm"> {
  let summary = "A matmul by weights that are quantised in blocks, whose rows are rounded to int8";
  let description = [{
    The codes are packed in panels of `panel_width` columns, which `column_tasks` tasks share out.
    A task takes up to `block_rows` rows, in tiles of `tile_rows` x `strip_width`.
  }];
  let parameters = (ins "int64_t":$tile_rows, "int64_t":$strip_width, "int64_t":$panel_width,
                        "int64_t":$block_rows, CountParameter:$column_tasks);
}

def Cpu_TypedGemmAttr : ScheduleAttr<Cpu_Dialect, "TypedGemm", "typed_gemm"> {
  let summary = "A matmul of float64, int32 or int64";
  let description = [{
    A block of the result is `block_rows` x `block_strips` strips, in tiles of `tile_rows` x
    `strip_width`, and takes `block_depth` steps at a time. A task packs each strip of the right
    operand, unless that is `stored` in panels or read `in_place`.
  }];
  let parameters = (ins "int64_t":$tile_rows, "int64_t":$strip_width, "int64_t":$block_rows,
                        "int64_t":$block_strips, "int64_t":$block_depth, FlagParameter:$stored,
                        FlagParameter:$in_place);
}

def Cpu_ImplicitGemmAttr : ScheduleAttr<Cpu_Dialect, "ImplicitGemm", "implicit_gemm"> {
  let summary = "A convolution as a GEMM whose rows are read from the input's windows";
  let description = [{ A tile's rows run along the last `row_dims` dimensions of positions. }];
  let parameters = (ins "int64_t":$row_dims, "GemmAttr":$gemm);
}

def Cpu_AmxGemmAttr : ScheduleAttr<Cpu_Dialect, "AmxGemm", "amx_gemm"> {
  let summary = "A matmul or a convolution on AMX, in tiles of 32 rows by strips of 32 columns";
  let description = [{
    Each GEMM is cut into `row_parts` x `column_parts`, which `tasks` tasks share out. A block of
    `block_strips` strips stays in cache while a part's tiles pass over it, and `prefetches` fetches
    the next meanwhile. With `streams` the weights give way to the rows in the first cache. Operands
    that are floats are rounded to bf16.
  }];
  let parameters = (ins "int64_t":$block_strips, CountParameter:$row_parts,
                        CountParameter:$column_parts, CountParameter:$tasks,
                        FlagParameter:$prefetches, FlagParameter:$streams);
}

def Cpu_AmxAttentionAttr : ScheduleAttr<Cpu_Dialect, "AmxAttention", "amx_attention"> {
  let summary = "Fused attention on AMX, whose operands and weights are rounded to bf16";
  let description = [{ Keys and values are packed for each of the `runs` that their rows make. }];
  let parameters = (ins "int64_t":$runs, CountParameter:$tasks);
}

def Cpu_WinogradAttr : ScheduleAttr<Cpu_Dialect, "Winograd", "winograd"> {
  let summary = "A GEMM at each of Winograd's points, whose rows are the patches";
  let description = [{
    With `shares_points` each point is a task of its own. With `by_rows`, a filter that is
    transformed `by_blocks` is so for one row of the points at a time.
  }];
  let parameters = (ins NamedEnumParameter<"::castnn::WinogradFilter">:$filter,
                        FlagParameter:$shares_points, FlagParameter:$by_rows, "GemmAttr":$gemm);
}

def Cpu_Int8WinogradAttr : ScheduleAttr<Cpu_Dialect, "Int8Winograd", "int8_winograd"> {
  let summary = "Winograd's F(4x4, 3x3) in int16";
  let description = [{
    A task takes `patch_rows` rows of patches through its share of the panels. The microkernel's
    tile is at most `tile_rows` x `panel_width`.
  }];
  let parameters = (ins "int64_t":$patch_rows, "int64_t":$tile_rows, "int64_t":$panel_width,
                        CountParameter:$column_tasks);
}

def Cpu_WindowAttr : ScheduleAttr<Cpu_Dialect, "Window", "window"> {
  let summary = "A sliding window that keeps `strip_width` outputs of a line in registers";
  let parameters = (ins "int64_t":$strip_width, CountParameter:$tasks);
}

def Cpu_PlanarAttr : ScheduleAttr<Cpu_Dialect, "Planar", "planar"> {
  let summary = "A convolution or a pool with `graph.planar`, whose vectors run along the lines";
  let description = [{
    A block is `block_lines` lines of `block_vectors` vectors, for `block_outputs` channels of one
    group. It copies `block_inputs` input channels at a time into scratch, and passes over them in
    tiles of `tile_channels` x `tile_vectors` accumulators. `prefetches` has them fetch the input
    and the results that come next. With `crosses_lines` they run on from one line into the next.
  }];
  let parameters = (ins CountParameter:$tile_channels, "int64_t":$tile_vectors,
                        CountParameter:$block_lines, "int64_t":$block_vectors,
                        CountParameter:$block_inputs, CountParameter:$block_outputs,
                        CountParameter:$tasks, FlagParameter:$crosses_lines,
                        FlagParameter:$prefetches);
}

def Cpu_TapGemmsAttr : ScheduleAttr<Cpu_Dialect, "TapGemms", "tap_gemms"> {
  let summary = "A direct convolution as a GEMM for each tap, where that tap meets the input";
  let parameters = (ins "GemmAttr":$gemm);
}

def Cpu_AttentionAttr : ScheduleAttr<Cpu_Dialect, "Attention", "attention", ["acceptsStrides"]> {
  let summary = "Fused attention, over blocks of `block_keys` keys";
  let description = [{
    Tiles have at most `tile_rows` x `panel_width`. With `packs`, keys and values are packed once for
    each of the `runs` that their queries make. Without, they are read in place, and it is the keys
    that make up to so many runs.
  }];
  let parameters = (ins FlagParameter:$packs, "int64_t":$block_keys, "int64_t":$tile_rows,
                        "int64_t":$panel_width, CountParameter:$runs, CountParameter:$tasks);
}

def Cpu_DepthFirstAttr : ScheduleAttr<Cpu_Dialect, "DepthFirst", "depth_first"> {
  let summary = "A fused group; its layers' own schedules give their tiles and blocks";
  let parameters = (ins NamedEnumParameter<"::castnn::FusionOrder">:$order, CountParameter:$tasks);
}

#endif
