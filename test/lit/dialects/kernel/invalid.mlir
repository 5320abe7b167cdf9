// RUN: castnn-opt %s --split-input-file --verify-diagnostics

kernel.plan attributes {inputs = [], outputs = [], arena_bytes = 0} {
  // expected-error @+1 {{needs a grid with work in it}}
  kernel.launch @k() grid [0] group []
}

// -----

kernel.plan attributes {inputs = [], outputs = [], arena_bytes = 0} {
  // expected-error @+1 {{needs a group of its grid's rank}}
  kernel.launch @k() grid [8, 8] group [8]
}

// -----

kernel.plan attributes {inputs = [], outputs = [], arena_bytes = 0} {
  // expected-error @+1 {{needs a grid of whole groups}}
  kernel.launch @k() grid [361] group [256]
}

// -----

func.func @kernel(%x: f32) {
  // expected-error @+1 {{cannot have the attribute kernel.non_positive}}
  %0 = math.log %x {kernel.non_positive} : f32
  return
}

// -----

func.func @kernel(%x: f32) {
  // expected-error @+1 {{cannot have the attribute kernel.fast}}
  %0 = math.exp %x {kernel.fast} : f32
  return
}

// -----

// expected-error @+1 {{cannot give an argument the attribute kernel.write_only}}
func.func private @kernel(memref<?xf32> {kernel.write_only})

// -----

kernel.plan attributes {inputs = [], outputs = [], arena_bytes = 0} {
  // expected-error @+1 {{needs sizes of its grid's rank}}
  kernel.launch @k() grid [8, 8] group [8, 8] {sizes = #graph.sizes<"8 * s0<0..1>">}
}
