// RUN: castnn-opt --graph-simplify-control-flow %s | FileCheck %s

// What is the same on every trip leaves the loop; so do values that never change or never matter.
// CHECK-LABEL: func @invariants
// CHECK:       %[[EXP:.*]] = graph.map
// CHECK-NEXT:    graph.read %arg1
// CHECK:       %[[LAST:.*]] = graph.loop(%arg0) trips 5
// CHECK:         graph.read %[[EXP]]
// CHECK-NOT:     arith.negf
// CHECK:       return %[[LAST]], %arg1
!t = tensor<4xf32>
func.func @invariants(%x: !t, %y: !t) -> (!t, !t) {
  %r:3 = graph.loop(%x, %y, %x) trips 5 : (!t, !t, !t) -> (!t, !t, !t) {
  ^bb0(%sum: !t, %fixed: !t, %unused: !t):
    %exp = graph.map : !t {
      %a = graph.read %fixed affine_map<(i) -> (i)> from !t
      %b = math.exp %a : f32
      graph.yield %b : f32
    }
    %next = graph.map : !t {
      %a = graph.read %sum affine_map<(i) -> (i)> from !t
      %b = graph.read %exp affine_map<(i) -> (i)> from !t
      %c = arith.addf %a, %b : f32
      graph.yield %c : f32
    }
    %flipped = graph.map : !t {
      %a = graph.read %unused affine_map<(i) -> (i)> from !t
      %b = arith.negf %a : f32
      graph.yield %b : f32
    }
    graph.yield %next, %fixed, %flipped : !t, !t, !t
  }
  return %r#0, %r#1 : !t, !t
}

// A loop that may never start must not fail on its body's behalf.
// CHECK-LABEL: func @guard_stays
// CHECK:       graph.loop
// CHECK:         graph.guard
!flag = tensor<i1>
func.func @guard_stays(%starts: !flag, %valid: !flag) -> !flag {
  %r = graph.loop(%starts) trips 5 conditional : (!flag) -> !flag {
  ^bb0(%goes: !flag):
    %checked = graph.map : !flag {
      %a = graph.read %valid affine_map<() -> ()> from !flag
      %b = graph.guard %a, %a invalid_value : i1
      graph.yield %b : i1
    }
    graph.yield %checked : !flag
  }
  return %r : !flag
}

// CHECK-LABEL: func @decided
// CHECK-NEXT:  return %arg1, %arg0, %arg1
func.func @decided(%x: !t, %y: !t) -> (!t, !t, !t) {
  %once:2 = graph.loop(%x, %y) trips 1 : (!t, !t) -> (!t, !t) {
  ^bb0(%a: !t, %b: !t):
    graph.yield %b, %a : !t, !t
  }
  %no = graph.constant dense<false> : !flag
  %chosen = graph.if %no : !t {
    graph.yield %x : !t
  } else {
    graph.yield %y : !t
  }
  return %once#0, %once#1, %chosen : !t, !t, !t
}
