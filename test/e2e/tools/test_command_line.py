"""Usage, exit statuses and the options of `castnn compile`."""

import json
import os
import pty
import re
import shlex
import signal
import subprocess

import numpy as np
import onnx
import pytest

from harness import CASTNN, NATIVE, ROOT, Graph, RunError, assert_close, castnn, refusal

COMMANDS = re.compile(r"^  (\w+)  ", re.MULTILINE)
SCALE = """<ir_version: 8, opset_import: ["" : 17]>
scale (float[batch, width] samples, float gain) => (float[batch, width] rectified) {
  product = Mul(samples, gain)
  rectified = Relu(product)
}"""


@pytest.fixture
def model(tmp_path):
    path = tmp_path / "2 scale.onnxtxt"
    path.write_text(SCALE)
    return path


def test_each_command_has_help_and_every_option_is_in_the_manual():
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    commands = COMMANDS.findall(castnn("--help").stdout)
    assert castnn("help", "--help").stdout == castnn("--help").stdout
    assert {"compile", "run", "verify", "bench", "inspect"} <= set(commands)
    for command in commands:
        text = castnn(command, "--help").stdout
        assert text == castnn("help", command).stdout == castnn(command, "a", "-h").stdout
        options = re.findall(r"^  (-[-\w]+)", text, re.MULTILINE)
        assert "--json" in options
        assert [option for option in options if f"`{option}" not in manual] == []
        example = shlex.split(text.partition("Example:")[2])
        assert example[:2] == ["castnn", command]
        assert {token for token in example if token.startswith("-")} <= set(options)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Usage"),
        ("compiel", "did you mean 'compile'"),
        ("compile", "no model"),
        ("compile a b -o c", "several models needs a name"),
        ("compile a", "-o DIR"),
        ("compile a -o", "-o needs a value"),
        ("compile a --traget generic", "did you mean '--target'"),
        ("compile a --target opencv", "did you mean 'opencl'"),
        ("compile a --target generic,generic", "twice"),
        ("compile a --shape 1x3", "INPUT=SHAPE"),
        ("compile a --shape x=1x-3", "'-3' is not a whole number"),
        ("compile a --shape x=1x3,2x3", "mixes x and commas"),
        ("compile a --shape x=1,,3", "'' is not a whole number"),
        ("compile a --shape x=[1,3", "'[1' is not a whole number"),
        ("compile a --shape x=[-1,3]", "takes a range"),
        ("compile a --dim n=99999999999999999999", "not a whole number"),
        ("compile a --dim n=1 --dim n=2", "twice"),
        ("compile a --dim n=8..1", "8..1 holds no size"),
        ("compile a --dim n=33..63/32", "33..63/32 holds no size"),
        ("compile a --dim n=1..", "'' is not a whole number"),
        ("compile a --dim n=1...8", "'.8' is not a whole number"),
        ("compile a --dim n=-1..8", "'-1' is not a whole number from 0"),
        ("compile a --dim n=1-8", "a range is written as in 1..512"),
        ("compile a --dim n=1..8/0", "'0' is not a whole number from 1"),
        ("compile a --dim n=8/2", "'8/2' is not a whole number"),
        ("compile a --shape x=1..3000000000", "to 2147483647"),
        ("compile a -o b --shape x=1 --shape x=2 --shape x=3 --shape y=1 --shape y=2", "equally"),
        ("bench a --input-shape x=1..8", "'1..8' is not a whole number"),
        ("compile a --camera x=1", "MEAN:SCALE"),
        ("compile a --emit object", "library, source"),
        ("compile a --emit-ir kernel", "did you mean 'kernels'"),
        ("compile a --conv-algorithm fft", "winograd"),
        ("compile a --name 3d", "not a C identifier"),
        ("compile a --json=yes", "takes no value"),
        ("bench a --threads 0", "from 1"),
        ("bench a --seconds soon", "not a number"),
        ("run a.json --target generic", "compiled already"),
        ("tune a.json -o b.json", "compiled already"),
        ("compile a --name timer", "timer_create"),
    ],
)
def test_wrong_usage(arguments, message):
    done = castnn(*arguments.split(), status=2)
    assert message in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize(
    ("option", "meant"),
    [("--shape=sample=1x2", "samples"), ("--const=gian=2", "gain"), ("--dim=widht=2", "width")],
)
def test_mistyped_name_gets_a_suggestion(model, tmp_path, option, meant):
    assert f"did you mean '{meant}'" in refusal(model, tmp_path / "bundle", option).lower()


def test_default_name_and_json(model, tmp_path):
    np.save(tmp_path / "gain.npy", np.float32(2))
    options = ["--dim", "width=4", "--const", "gain=gain.npy", "--emit", "source", "--json"]
    done = castnn("compile", model, "-o", "out", *options, cwd=tmp_path)
    assert json.loads(done.stdout) == {
        "manifest": str(tmp_path / "out" / "model_2_scale.json"),
        "depends_on": [str(model), str(tmp_path / "gain.npy")],
    }
    assert "note" in done.stderr, "the unknown batch became 1 unannounced"
    assert not list((tmp_path / "out").glob("lib*"))


def test_a_name_that_the_c_library_uses_is_kept_with_a_note(model, tmp_path):
    options = ["--dim", "width=4", "--name", "sem", "--emit", "source"]
    assert "start with sem_" in castnn("compile", model, "-o", tmp_path / "out", *options).stderr
    assert "sem_destroy" in (tmp_path / "out/sem.h").read_text()


def test_lists_of_sizes_give_every_combination(build, model):
    bundle = build(model, NATIVE, "--dim", "batch=2,1", "--dim=width=3,5", "--const", "gain=-2")
    shapes = [variant["inputs"][0]["shape"] for variant in bundle.manifest["variants"]]
    assert shapes == [[1, 3], [1, 5], [2, 3], [2, 5]]
    for shape in shapes:
        samples = Graph().normal(*shape)
        assert_close(bundle.run({"samples": samples})[0], np.maximum(-2 * samples, 0))
    with pytest.raises(RunError, match=r"\[2, 5\]"):
        bundle.run({"samples": np.zeros((2, 4), np.float32)})


def test_output_drops_what_it_does_not_need(build):
    g = Graph()
    inner = g.Neg(g.input([3], "x"))
    g.output(g.Unheard(inner))
    assert_close(build(g, NATIVE, "--output", inner).run(g.feed)[0], -g.feed["x"])


def test_each_stage_prints_ir_that_parses(model, tmp_path):
    for stage in ["imported", "optimized", "selected", "planned", "kernels"]:
        text = castnn("compile", model, "--dim", "width=4", "--emit-ir", stage).stdout
        assert ("kernel.plan" in text) == (stage == "kernels")
        assert ("arena_bytes" in text) == (stage in ("planned", "kernels"))
        (tmp_path / "stage.mlir").write_text(text)
        subprocess.run([CASTNN.with_name("castnn-opt"), tmp_path / "stage.mlir"], check=True)


def test_compiling_twice_gives_the_same_bytes(tmp_path):
    def files(folder):
        model = ROOT / "samples/digits/digits.onnx"
        castnn("compile", model, "-o", tmp_path / folder, "--emit", "source")
        return {path.name: path.read_bytes() for path in (tmp_path / folder).iterdir()}

    assert files("one") == files("another")


def test_closed_output_is_a_status_and_not_a_signal():
    reader, writer = os.pipe()
    os.close(reader)
    assert subprocess.run([CASTNN, "--help"], stdout=writer).returncode == 1
    os.close(writer)


def test_a_closed_stream_is_not_taken_for_a_file(model, tmp_path):
    command = [CASTNN, "inspect", model, "--html", tmp_path / "page.html", "--json"]
    done = subprocess.run(command, stderr=subprocess.PIPE, preexec_fn=lambda: os.close(1))
    assert (done.returncode, b"standard output" in done.stderr) == (1, True)
    assert (tmp_path / "page.html").read_text().endswith("</html>\n")


def test_a_parent_that_ignores_children_hides_no_failure(model, tmp_path):
    done = subprocess.run(
        [CASTNN, "compile", model, "--dim=width=4", "-o", tmp_path / "out", "--cxx", "false"],
        capture_output=True,
        preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN),
    )
    assert b"'false' exited with status 1" in done.stderr


def test_native_may_be_another_target_of_the_list(model, tmp_path):
    options = ["--dim=width=4", "--name=net", "--emit=source"]
    targets = "--target=native,x86-avx512,x86-avx2,arm-neon,generic"
    castnn("compile", model, "-o", tmp_path / "out", *options, targets)
    assert len(json.loads((tmp_path / "out/net.json").read_text())["variants"]) == 4
    assert "net_run(" in (tmp_path / "out/net.h").read_text()


def test_names_cannot_drive_the_terminal_beside_the_ir(tmp_path):
    g = Graph()
    g.output(g.Unheard(g.input([2]), name="a\x1b[2J\x9b2J"))
    onnx.save(g.model(), tmp_path / "m.onnx")
    message = castnn("compile", tmp_path / "m.onnx", "--emit-ir=imported", status=1).stderr
    assert message.rstrip().replace("\n", "").isprintable()


def shown_on_a_terminal(*arguments):
    screen, terminal = pty.openpty()
    command, env = [CASTNN, "compile", *arguments], os.environ | {"TERM": "xterm"}
    subprocess.run(command, stdout=terminal, stderr=terminal, env=env, check=True)
    os.close(terminal)
    shown = b""
    while b"Wrote" not in shown:
        shown += os.read(screen, 4096)
    os.close(screen)
    return shown


def test_progress_counts_plans_and_files(model, tmp_path):
    options = ["--dim=width=1,2..8", "--target=generic", "--cxxflags=-O0"]
    shown = shown_on_a_terminal(model, "-o", tmp_path / "out", *options).decode()
    assert re.findall(r"plan (\d) of 2", shown) == ["1", "2"]
    files = len(list((tmp_path / "out").glob("*.cpp")))
    assert re.findall(rf"Compiling (\d+) of {files} ", shown) == [str(k + 1) for k in range(files)]


def test_a_terminal_shows_progress_but_no_escape_from_the_model(tmp_path):
    g = Graph()
    g.output(g.Relu(g.input([1, 2], "x\x1b]0;title\x07", declared=[None, 2])))
    onnx.save(g.model(), tmp_path / "m.onnx")
    shown = shown_on_a_terminal(tmp_path / "m.onnx", "-o", tmp_path / "out", "--emit", "source")
    assert b"...\r\x1b[K" in shown
    assert b"title" in shown
    assert b"\x1b]" not in shown
