"""What a session keeps from run to run: a decoder's caches, and the pairs of --state."""

import pytest

from cases.bundles import PROGRAMS, STRICT
from cases.stateful import COUNTER, DECODER, MERGED, PLAIN, STREAMING, SUMS
from harness import ROOT, TARGETS, Bundle, call, castnn
from harness.builds import quick, with_flags


def run_program(bundle, source, target):
    program = bundle.link(PROGRAMS / source, bundle.folder / "program", *STRICT.split())
    call(*target.emulator, program, env={"CASTNN_WEIGHTS_DIR": bundle.folder})


def run_cpp_program(bundle, source, *arguments):
    flags = [
        "-std=c++17",
        *STRICT.split(),
        "-I",
        ROOT / "package",
        "-Wl,--no-as-needed",
        "-lstdc++",
    ]
    return call(bundle.link(PROGRAMS / source, bundle.folder / "program", *flags), *arguments)


def compile_named(folder, models, *options):
    for name, text in models.items():
        (folder / f"{name}.onnxtxt").write_text(text)
    named = [f"{name}={folder / name}.onnxtxt" for name in models]
    common = ["-o", folder / "net", "--name", "net", "--cxxflags", f"-O0 {STRICT}"]
    castnn("compile", *named, *common, *options)


def test_a_decoder_appends_truncates_saves_and_survives_failures(build, target):
    bundle = build(DECODER, with_flags(quick(target), *STRICT.split()), "--kv-cache", "600")
    run_program(bundle, "decoder.c", target)

    manifest = bundle.manifest
    assert manifest["decoder"]["capacity"] == 600
    (state,) = manifest["decoder"]["states"]
    assert (state["name"], state["token_axis"]) == ("past_key_values.0.key", 2)
    assert manifest["inputs"][0]["ranges"][1] == {"low": 1, "high": 600, "step": 1, "symbol": 0}
    assert [output["max_bytes"] for output in manifest["outputs"]] == [2400, 4]
    assert [variant["tokens"]["high"] > 1 for variant in manifest["variants"]] == [False, True]


def test_pairs_are_the_sessions_or_the_callers(build, target):
    options = ["--state", "sum=next_sum", "--state", "ring=next_ring"]
    bundle = build(STREAMING, with_flags(quick(target), *STRICT.split()), *options)
    run_program(bundle, "streaming.c", target)
    tables = (bundle.folder / "net.cpp").read_text()
    assert 'State::Swapped, "sum"' in tables
    assert 'State::InPlace, "ring"' in tables


@pytest.mark.parametrize("rows", ["1..4", "2,3"])
def test_a_state_takes_its_sizes_from_the_inputs_and_keeps_them(build, rows):
    options = ["--state", "sum=next_sum", "--dim", f"rows={rows}"]
    run_cpp_program(build(SUMS, quick(TARGETS["generic"]), *options), "varying_state.cpp")


def test_named_models_share_a_session_and_states_move_between_targets(tmp_path):
    models = {"plain": PLAIN, "lm": DECODER, "counter": COUNTER, "merged": MERGED}
    options = ["--kv-cache", "600", "--state", "count=next_count", "--target", "generic,opencl"]
    compile_named(tmp_path, models, *options, "--dim", "frames=1..4")
    bundle = Bundle(tmp_path / "net")
    events = run_cpp_program(bundle, "named_models.cpp", "generic", "opencl", "generic").stdout

    described = bundle.manifest["models"]
    assert [model["name"] for model in described] == list(models)
    assert bundle.manifest["arena_bytes"] == max(model["arena_bytes"] for model in described)
    assert described[2]["decoder"]["states"][0]["rewritten"]
    variants = described[0]["variants"]
    assert events.splitlines() == [f"{k} {variants[k]['kernels'][0]['name']}" for k in (0, 1, 0)]
    assert " net_truncate(" not in (bundle.folder / "net.h").read_text()


def test_the_only_decoder_also_has_its_functions_without_its_name(tmp_path):
    compile_named(tmp_path, {"a": PLAIN, "b": DECODER}, "--kv-cache", "8", "--emit", "source")
    header = (tmp_path / "net" / "net.h").read_text()
    for function in ["length", "truncate", "save_state"]:
        declared = [f" net_{model}{function}(" in header for model in ["", "a_", "b_"]]
        assert declared == [True, False, True]
