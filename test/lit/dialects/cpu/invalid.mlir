// RUN: castnn-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{a schedule's sizes and counts must be positive, and fit 32 bits}}
#wrong = #cpu.gemm<instruction = "fma", tile_rows = 0, strip_width = 8, panel_width = 8,
                   block_strips = 1, block_depth = 1>

// -----

// expected-error @+1 {{strip_width must be a multiple of panel_width}}
#wrong = #cpu.gemm<instruction = "fma", tile_rows = 1, strip_width = 12, panel_width = 8,
                   block_strips = 1, block_depth = 1>

// -----

#gemm = #cpu.gemm<instruction = "fma", tile_rows = 1, strip_width = 8, panel_width = 8,
                  block_strips = 1, block_depth = 1>
// expected-error @+1 {{a schedule's sizes and counts must be positive, and fit 32 bits}}
#wrong = #cpu.implicit_gemm<row_dims = 0, gemm = #gemm>

// -----

#gemm = #cpu.gemm<instruction = "fma", tile_rows = 1, strip_width = 8, panel_width = 8,
                  block_strips = 1, block_depth = 1>
// expected-error @+1 {{shares_points needs a filter that is stored or transformed once_per_run}}
#wrong = #cpu.winograd<filter = once_per_thread, shares_points = true, gemm = #gemm>

// -----

#gemm = #cpu.gemm<instruction = "fma", tile_rows = 1, strip_width = 8, panel_width = 8,
                  block_strips = 1, block_depth = 1, column_tasks = 2>
// expected-error @+1 {{shares_points needs a filter that is stored or transformed once_per_run}}
#wrong = #cpu.winograd<filter = stored, shares_points = true, gemm = #gemm>

// -----

#gemm = #cpu.gemm<instruction = "fma", tile_rows = 1, strip_width = 8, panel_width = 8,
                  block_strips = 1, block_depth = 1>
// expected-error @+1 {{by_rows needs a filter that is transformed by_blocks}}
#wrong = #cpu.winograd<filter = stored, by_rows = true, gemm = #gemm>

// -----

// expected-error @+1 {{a schedule's sizes and counts must be positive, and fit 32 bits}}
#wrong = #cpu.int8_winograd<patch_rows = -1, tile_rows = 1, panel_width = 8>

// -----

// expected-error @+1 {{a schedule's sizes and counts must be positive, and fit 32 bits}}
#wrong = #cpu.window<strip_width = 1, tasks = 2147483648>

// -----

// expected-error @+1 {{a schedule's sizes and counts must be positive, and fit 32 bits}}
#wrong = #cpu.attention<block_keys = 0, tile_rows = 1, panel_width = 8>

// -----

// expected-error @+1 {{a schedule's sizes and counts must be positive, and fit 32 bits}}
#wrong = #cpu.depth_first<order = lines, tasks = 0>
