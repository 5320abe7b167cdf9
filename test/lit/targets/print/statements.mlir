// RUN: castnn-translate --emit-source %s | FileCheck %s

// A sum is one variable through nested loops.
// CHECK-LABEL: accumulates(
// CHECK: float acc = 0.0f;
// CHECK-NEXT: for (ptrdiff_t [[I:i[0-9]+]] = 0; [[I]] < 8; ++[[I]]) {
// CHECK-NEXT: for (ptrdiff_t [[J:i[0-9]+]] = 0; [[J]] < 8; ++[[J]]) {
// CHECK-NEXT: acc = acc + p0[[[I]] * 8 + [[J]]];
// CHECK: p1[0] = acc;
func.func @accumulates(%in: memref<?xf32> {kernel.read_only}, %out: memref<?xf32>, %task: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %zero = arith.constant 0.0 : f32
  %total = scf.for %i = %c0 to %c8 step %c1 iter_args(%outer = %zero) -> f32 {
    %row = scf.for %j = %c0 to %c8 step %c1 iter_args(%inner = %outer) -> f32 {
      %start = arith.muli %i, %c8 : index
      %at = arith.addi %start, %j : index
      %x = memref.load %in[%at] : memref<?xf32>
      %sum = arith.addf %inner, %x : f32
      scf.yield %sum : f32
    }
    scf.yield %row : f32
  }
  memref.store %total, %out[%c0] : memref<?xf32>
  return
}

// Values that trade places go through copies.
// CHECK-LABEL: swaps(
// CHECK: float previous = acc_1;
// CHECK-NEXT: float previous_1 = acc;
// CHECK-NEXT: acc = previous;
// CHECK-NEXT: acc_1 = previous_1;
func.func @swaps(%out: memref<?xf32>, %task: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1.0 : f32
  %two = arith.constant 2.0 : f32
  %last:2 = scf.for %i = %c0 to %task step %c1 iter_args(%a = %one, %b = %two) -> (f32, f32) {
    scf.yield %b, %a : f32, f32
  }
  memref.store %last#0, %out[%c0] : memref<?xf32>
  return
}

// A load is not moved past a store.
// CHECK-LABEL: keeps_order(
// CHECK: const float [[OLD:v[0-9]+]] = p0[0];
// CHECK-NEXT: p0[0] = -INFINITY;
// CHECK-NEXT: p0[task] = [[OLD]];
func.func @keeps_order(%data: memref<?xf32>, %task: index loc("task")) {
  %c0 = arith.constant 0 : index
  %least = arith.constant 0xFF800000 : f32
  %old = memref.load %data[%c0] : memref<?xf32>
  memref.store %least, %data[%c0] : memref<?xf32>
  memref.store %old, %data[%task] : memref<?xf32>
  return
}

// Integers wrap without undefined behaviour.
// CHECK-LABEL: wraps(
// CHECK: p0[0] = (int32_t)((uint32_t)p0[0] * (uint32_t)(-2147483647 - 1));
func.func @wraps(%data: memref<?xi32>, %task: index) {
  %c0 = arith.constant 0 : index
  %least = arith.constant -2147483648 : i32
  %x = memref.load %data[%c0] : memref<?xi32>
  %y = arith.muli %x, %least : i32
  memref.store %y, %data[%c0] : memref<?xi32>
  return
}
