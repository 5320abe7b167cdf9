"""The selected IR determines the kernels, and any schedule that is accepted gives right results."""

import random
import re

import numpy as np
import onnx
import pytest

from cases.kernel_families import every_kernel_family
from harness import CASTNN, TARGETS, Bundle, Graph, call, castnn, check_against_reference
from harness.builds import quick

OPT, TRANSLATE = CASTNN.with_name("castnn-opt"), CASTNN.with_name("castnn-translate")
FLAGS = ["keeps_columns", "prefetches", "streams", "uses_extension"]
COUNTS = {
    "#cpu.gemm<|gemm = <": ["line_tasks", "tile_tasks", "column_tasks"],
    "#cpu.int8_winograd<": ["column_tasks"],
    "#cpu.(window|depth_first)<": ["tasks"],
    "#cpu.attention<": ["runs", "tasks"],
    "#opencl.(block_)?gemm<": ["splits"],
    "#opencl.(attention|decoding)<": ["parts"],
}
ALTERNATIVES = [
    ["vpmaddwd", "vpmaddubsw"],
    ["order = lines", "order = channels"],
    ["once_per_thread", "by_blocks"],
    ["once_per_run", "by_blocks"],
    ["shares_points = true", "shares_points = false"],
    ["by_rows = true", "by_rows = false"],
    ["packs = true", "packs = false"],
]


def layers_with_every_schedule():
    g = every_kernel_family()
    g.output(g.MatMul(g.input([37, 300]), g.normal(300, 70, scale=0.1)))
    g.output(g.Attention(*(g.input([1, 2, length, 24]) for length in (2, 150, 150))))
    g.output(g.Attention(*(g.input([1, 2, length, 24]) for length in (29, 150, 150))))
    rows = g.input(g.random.integers(0, 256, [23, 96], np.uint8))
    g.output(g.MatMulInteger(rows, g.random.integers(-64, 64, [96, 70], np.int8)))
    return g


def emit_ir(model, target, stage, *options):
    return castnn("compile", model, "--target", target.name, "--emit-ir", stage, *options).stdout


def lower(ir, folder):
    (folder / "selected.mlir").write_text(ir)
    arguments = folder / "selected.mlir", "--castnn-lower", "-o", folder / "kernels.mlir"
    return call(OPT, *arguments, status=None)


def kernel_source(file):
    """Comments name the nodes, which printed IR does not keep."""
    source = re.sub(r"//.*", "", call(TRANSLATE, "--emit-source", file).stdout)
    return re.findall(r"\w+|\S", source)


@pytest.mark.parametrize(
    "options",
    [[], ["--precision", "fp16", "--conv-algorithm", "winograd"], ["--optimize", "size"]],
    ids=" ".join,
)
def test_the_selected_ir_determines_the_kernels(target, options, tmp_path):
    """No option reaches the generators except through the IR."""
    onnx.save(layers_with_every_schedule().model(), model := tmp_path / "model.onnx")
    options = [*options, "--with-weights", *["--device-profile=mobile"] * (target.name == "opencl")]
    done = lower(emit_ir(model, target, "selected", *options), tmp_path)
    assert done.returncode == 0, done.stderr
    (tmp_path / "direct.mlir").write_text(emit_ir(model, target, "kernels", *options))
    assert kernel_source(tmp_path / "kernels.mlir") == kernel_source(tmp_path / "direct.mlir")


def edit_one_field(schedule, draw):
    """A field that is not printed has its default, so it is added first."""
    for start, counts in COUNTS.items():
        defaults = [f"{count} = 1" for count in counts]
        defaults += [f"{flag} = false" for flag in FLAGS if "line_tasks" in counts]
        for field in defaults:
            if field.split()[0] + " = " not in schedule:
                schedule = re.sub(start, rf"\g<0>{field}, ", schedule)
    field = draw.choice(list(re.finditer(r"(?<== )(\d+|true|false)", schedule)))
    if field[0].isdigit():
        old = int(field[0])
        new = draw.choice([1, old // 2, old // 3, old - 1, old + 1, old * 2, old * 3, 4, 8, 16, 48])
    else:
        new = draw.choice(["true", "false"])
    schedule = schedule[: field.start()] + str(new) + schedule[field.end() :]
    for one, other in (draw.sample(pair, 2) for pair in ALTERNATIVES if draw.random() < 0.3):
        schedule = schedule.replace(one, other)
    return schedule


def edit_until_accepted(ir, seed, folder):
    """Edits every schedule a few times, and takes back each edit that is refused."""
    draw, lines = random.Random(seed), ir.split("\n")
    scheduled = [number for number, line in enumerate(lines) if "graph.schedule =" in line]
    for _ in range(4):
        before = lines.copy()
        for number in scheduled:
            start = lines[number].index("graph.schedule =")
            lines[number] = lines[number][:start] + edit_one_field(lines[number][start:], draw)
        while (done := lower("\n".join(lines), folder)).returncode != 0:
            refusal = re.search(r"selected.mlir:(\d+):\d+: error", done.stderr)
            assert done.returncode == 1 and refusal, done.stderr
            # A fused group and its layers are refused together, at a line near all of them.
            edited = [number for number in scheduled if lines[number] != before[number]]
            blamed = min(edited, key=lambda number: abs(number + 1 - int(refusal[1])))
            lines[blamed] = before[blamed]
    return lines


def test_edited_schedules_give_right_results(target, full, tmp_path):
    g, built = layers_with_every_schedule(), quick(target)
    onnx.save(g.model(), model := tmp_path / "model.onnx")
    first = list(TARGETS).index(target.name) * 100
    for seed in range(first, first + (20 if full else 1)):
        algorithm = "winograd" if seed % 2 else "auto"
        ir = emit_ir(model, target, "selected", "--with-weights", "--conv-algorithm", algorithm)
        assert edit_until_accepted(ir, seed, tmp_path) != ir.split("\n")
        folder = tmp_path / f"bundle{seed}"
        options = ["--name=net", "-o", folder, "--cxxflags=" + " ".join(built.cxxflags)]
        call(TRANSLATE, "--emit-bundle", tmp_path / "kernels.mlir", *options, f"--cxx={built.cxx}")
        check_against_reference(Bundle(folder, built), g, tolerance=2e-4)


def test_ir_without_its_weights_makes_no_bundle(tmp_path):
    g = Graph()
    g.output(g.MatMul(g.input([3, 40]), g.normal(40, 40)))
    onnx.save(g.model(), model := tmp_path / "model.onnx")
    assert lower(emit_ir(model, TARGETS["generic"], "selected"), tmp_path).returncode == 0
    arguments = "--emit-bundle", tmp_path / "kernels.mlir", "-o", tmp_path / "bundle"
    assert "--with-weights" in call(TRANSLATE, *arguments, status=1).stderr
    assert not (tmp_path / "bundle").exists()
