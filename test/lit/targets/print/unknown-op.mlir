// RUN: not castnn-translate --emit-source %s 2>&1 | FileCheck %s

// CHECK: 'arith.ceildivsi' op cannot be printed for this target
func.func @kernel(%out: memref<?xf32>, %task: index) {
  %c3 = arith.constant 3 : index
  %one = arith.constant 1.0 : f32
  %at = arith.ceildivsi %task, %c3 : index
  memref.store %one, %out[%at] : memref<?xf32>
  return
}
