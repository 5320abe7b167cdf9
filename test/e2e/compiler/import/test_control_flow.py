"""If, Loop, Scan, sequences and functions, written in ONNX's text syntax."""

import numpy as np

from harness import NATIVE, check_against_reference, refusal
from harness.builds import quick

HEADER = '<ir_version: 10, opset_import: ["" : 18, "local" : 1]>\n'
X = np.linspace(-1, 2, 12, dtype=np.float32).reshape(4, 3)


def test_branches_and_loops_decided_at_run_time(build, target):
    model = f"""{HEADER}
    g (float[4, 3] x, bool flag, int64 n)
      => (float[] a, float[] b, float[] c, float[] d, float[] e, float[] rows)
      <float limit = {{40}}, int64 six = {{6}}, int64[1] zero = {{0}}, int64[1] two = {{2}}> {{
      a, b = If(flag) <
        then_branch = t () => (float[] p, float[] q) {{
          p = Exp(x)
          q = Slice(x, zero, two)
        }},
        else_branch = f () => (float[] p, float[] q) {{
          p = Identity(x)
          q = Transpose(x)
        }}>
      c, d = Loop(n, , x, a) <
        body = swap (int64 i, bool go, float[] u, float[] v) => (bool on, float[] s, float[] t) {{
          on = Identity(go)
          s = Identity(v)
          step = Cast<to = 1>(i)
          t = Add(u, step)
        }}>
      e, rows = Loop(six, flag, a) <
        body = grow (int64 i, bool go, float[] u) => (bool on, float[] s, float[] row) {{
          s = Add(u, u)
          top = ReduceMax<keepdims = 0>(s)
          on = Less(top, limit)
          row = ReduceSum<keepdims = 0>(s, zero)
        }}>
    }}"""
    bundle = build(model, target)
    for x, flag, n in [(X, True, 3), (X - 9, True, 0), (X, True, -1)]:
        check_against_reference(bundle, model, {"x": x, "flag": np.array(flag), "n": np.array(n)})
    outputs = bundle.run({"x": X, "flag": np.array(False), "n": np.array(1)})
    np.testing.assert_array_equal(outputs[1], X.T, strict=True)
    np.testing.assert_array_equal(outputs[4], X, strict=True)
    assert outputs[5].shape == (0, 3)


def test_loops_with_known_trips(build):
    model = f"""{HEADER}
    g (float[4, 3] x) => (float[] sum, float[] grown, float[] joined, float[] last, float[] all)
      <int64 four = {{4}}, int64[1] zero = {{0}}, int64[1] one = {{1}},
       float[1, 3] start = {{0, 0, 0}}, float[4] column = {{1, 2, 3, 4}}> {{
      sum = Loop(four, , start) <
        body = window (int64 i, bool go, float[] total) => (bool on, float[] next) {{
          on = Identity(go)
          from = Unsqueeze(i, zero)
          to = Add(from, one)
          row = Slice(x, from, to)
          next = Add(total, row)
        }}>
      empty = SequenceEmpty()
      grown, list = Loop(four, , start, empty) <
        body = append (int64 i, bool go, float[?, 3] rows, seq(float[]) items)
          => (bool on, float[?, 3] more, seq(float[]) longer) {{
          on = Identity(go)
          more = Concat<axis = 0>(rows, x)
          longer = SequenceInsert(items, more)
        }}>
      joined = ConcatFromSequence<axis = 0>(list)
      last, all = Scan(column, x) <
        num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
        scan_output_axes = [-1], scan_output_directions = [1],
        body = step (float[4] state, float[4] item) => (float[4] next, float[4] out) {{
          next = Mul(state, item)
          out = Sub(next, item)
        }}>
    }}"""
    check_against_reference(build(model), model, {"x": X})


def test_a_body_gets_its_trip_number_and_condition_in_the_declared_rank(build):
    def loop(name, trips, number, condition):
        start = "one_yes" if condition else "yes"
        return f"""
          {name}_rows, {name}_windows, {name}_flags = Loop({trips}, {start}) <
            body = {name} (int64{number} i, bool{condition} go) => (on, row, window, flag) {{
              on = Identity(go)
              row = Gather(x, i)
              start = {"Identity(i)" if number else "Unsqueeze(i, zero)"}
              end = Add(start, one)
              window = Slice(x, start, end, zero)
              flag = Not(go)
            }}>"""

    loops = {"rolled": ("four", "[1]", "[1]"), "unrolled": ("two", "[1]", "")}
    loops["scalar"] = ("four", "", "[1]")
    outputs = [f"{name}_{kind}" for name in loops for kind in ("rows", "windows", "flags")]
    model = f"""{HEADER}
    g (float[4, 3] x) => ({", ".join(outputs)})
      <int64 four = {{4}}, int64 two = {{2}}, bool yes = {{1}}, int64[1] zero = {{0}},
       int64[1] one = {{1}}, bool[1] one_yes = {{1}}> {{
      {"".join(loop(name, *form) for name, form in loops.items())}
    }}"""
    check_against_reference(build(model, quick(NATIVE)), model, {"x": X})


def test_a_loop_of_no_trips_gives_empty_scan_outputs(build):
    model = f"""{HEADER}
    g (float[4, 3] x) => (float[] grown, float[] rows) <int64 never = {{0}}> {{
      grown, rows = Loop(never, , x) <body = grow (i, go, v) => (go, longer, row) {{
        longer = Concat<axis = 0>(v, v)
        row = Neg(x)
      }}>
    }}"""
    grown, rows = build(model, quick(NATIVE)).run({"x": X})
    np.testing.assert_array_equal(grown, X, strict=True)
    assert rows.shape == (0, 4, 3)


def test_functions_take_attributes_defaults_and_overloads(build):
    model = f"""{HEADER}
    g (float[4, 3] x) => (float[] a, float[] b, float[] c, float[] d) {{
      a = local.Leak<slope = 0.25>(x)
      b = local.Leak(x)
      c = local.Leak:negated(x)
      d = local.Twice<factor = 3.0>(x)
    }}
    <domain: "local", opset_import: ["" : 18]>
    Leak <slope = 0.5> (v) => (w) {{ w = LeakyRelu<alpha: float = @slope>(v) }}
    <domain: "local", overload: "negated", opset_import: ["" : 18]>
    Leak (v) => (w) {{ w = Neg(v) }}
    <domain: "local", opset_import: ["local" : 1]>
    Twice <factor> (x) => (a) {{
      b = local.Leak<slope: float = @factor>(x)
      a = local.Leak<slope: float = @factor>(b)
    }}"""
    want = [np.where(X < 0, X * slope, X) for slope in (0.25, 0.5, 9)]
    want.insert(2, -X)
    np.testing.assert_allclose(build(model).run({"x": X}), want, rtol=1e-6)


def test_functions_that_never_end_or_multiply_are_refused(tmp_path):
    def function(number, callee):
        return f"""<domain: "local", opset_import: ["" : 18, "local" : 1]>
        F{number} (x) => (z) {{ y = {callee}(x) z = {callee}(y) }}"""

    start = HEADER + "g (float[2] x) => (float[] y) { y = local.F0(x) }"
    assert "nested" in refusal(start + function(0, "local.F0"), tmp_path / "endless")
    doubling = "".join(function(k, f"local.F{k + 1}") for k in range(25))
    assert "100000 nodes" in refusal(start + doubling + function(25, "Identity"), tmp_path / "wide")
