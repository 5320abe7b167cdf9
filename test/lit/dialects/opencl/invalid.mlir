// RUN: castnn-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{a schedule's sizes and counts must be positive, and fit 32 bits}}
#wrong = #opencl.gemm<rows = 8, columns = 8, depth = 8, item_rows = 4, item_columns = 4,
                      staging = single, splits = 0>

// -----

// expected-error @+1 {{a schedule's sizes and counts must be positive, and fit 32 bits}}
#wrong = #opencl.window<run = 0>

// -----

// expected-error @+1 {{members and teams must be powers of two}}
#wrong = #opencl.rows<members = 24, teams = 2>

// -----

// expected-error @+1 {{with one member, work-items are independent and teams must be 1}}
#wrong = #opencl.rows<members = 1, teams = 2>

// -----

// expected-error @+1 {{a schedule's sizes and counts must be positive, and fit 32 bits}}
#wrong = #opencl.rows<members = 4294967296, teams = 1>

// -----

// expected-error @+1 {{a schedule's sizes and counts must be positive, and fit 32 bits}}
#wrong = #opencl.attention<members = 8, teams = 16, rows = 0>
