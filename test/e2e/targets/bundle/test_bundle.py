"""A bundle's files: how they build and link, and where its weights may be."""

import re
import shutil
import sys

import numpy as np
import onnx
import pytest

from cases.bundles import BAD_WEIGHTS, PROGRAMS, STRICT, run_portable, small_network
from harness import (
    NATIVE,
    Bundle,
    Graph,
    Target,
    assert_close,
    call,
    castnn,
    check_against_reference,
    reference,
)

PORTABLE = PROGRAMS / "portable.c"


def test_sources_are_clean_under_gcc_and_clang(build, cpu_target):
    for compiler in cpu_target.compilers:
        build(small_network(), Target(cpu_target.name), "--cxx", compiler, "--cxxflags", STRICT)


def test_the_library_is_small_and_keeps_to_itself(build):
    folder = build(small_network()).folder
    sections = call("size", "-A", folder / "libnet.a").stdout
    runtime = next(part for part in sections.split("\n\n\n") if part.startswith("net.cpp.o"))
    code = sum(map(int, re.findall(r"^\.text\S*\s+(\d+)", runtime, re.MULTILINE)))
    assert 0 < code < 32 * 1024
    # Nothing is writable after relocation, and nothing runs at load or at exit.
    mutable = r"^\.(?:data(?!\.rel\.ro)|bss|tbss|tdata|init_array|fini_array)\S*\s+[1-9]"
    assert not re.findall(mutable, sections, re.MULTILINE)

    def symbols(*arguments):
        return set(call("nm", "--just-symbols", *arguments).stdout.split())

    assert all(
        name.startswith("net_") for name in symbols("-g", "--defined-only", folder / "libnet.a")
    )
    declared = set(
        re.findall(r"^CASTNN_EXPORT .*?(net_\w+)\(", (folder / "net.h").read_text(), re.M)
    )
    assert symbols("-D", "--defined-only", folder / "libnet.so") == declared
    forbidden = re.compile("_Z|__cxa|__gxx|.*printf|puts|abort|_?exit|__assert")
    assert not list(filter(forbidden.match, symbols("-u", folder / "libnet.a")))
    for compiler, language, standard in [("gcc", "c", "c99"), ("clang-22", "c++", "c++11")]:
        flags = [f"-std={standard}", "-pedantic", *STRICT.split(), "-fsyntax-only"]
        call(compiler, *flags, "-x", language, "-include", folder / "net.h", "/dev/null")


def test_compiling_twice_gives_the_same_files(build, tmp_path):
    onnx.save(small_network().model(), tmp_path / "net.onnx")

    def files():
        folder = build(tmp_path / "net.onnx", Target("opencl,native"), "--emit", "source").folder
        return {path.name: path.read_bytes() for path in folder.iterdir()}

    assert files() == files()


@pytest.mark.parametrize(
    ("weights", "shared"), [("embedded", False), ("external", False), ("external", True)]
)
def test_moved_sources_build_with_cmake(build, tmp_path, weights, shared):
    options = ["--weights", weights]
    graph, project = small_network(8), tmp_path / "my projé (2)"
    project.mkdir()
    build(graph, NATIVE, "--emit", "source", *options).folder.rename(project / "net")
    shutil.copy(PORTABLE, project)
    (project / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.18)\nproject(app C CXX)\nadd_subdirectory(net)\n"
        "add_executable(app portable.c)\ntarget_link_libraries(app PRIVATE castnn::net)\n"
    )
    call(
        "cmake", "-S", project, "-B", project / "build", "-GNinja", f"-DBUILD_SHARED_LIBS={shared}"
    )
    call("cmake", "--build", project / "build")
    assert run_portable(graph, tmp_path, project / "build" / "app").status == 0


def test_two_bundles_in_one_program(tmp_path):
    graphs = {"first": small_network(8, seed=1), "second": small_network(8, seed=2)}
    for (name, graph), target in zip(graphs.items(), ["native", "generic"], strict=True):
        onnx.save(graph.model(), tmp_path / f"{name}.onnx")
        castnn("compile", f"{name}.onnx", "-o", name, "--target", target, cwd=tmp_path)
    x = graphs["first"].feed["x"]
    x.tofile(tmp_path / "x.raw")
    want = np.stack([reference(graph, {"x": x})[0] for graph in graphs.values()])

    for suffix in ("a", "so"):
        libraries = [f"{name}/lib{name}.{suffix}" for name in graphs]
        flags = ["-Ifirst", "-Isecond", "-Wl,-rpath,first:second", "-lm", "-lpthread", "-ldl"]
        call("gcc", PROGRAMS / "two_bundles.c", *libraries, *flags, "-o", "app", cwd=tmp_path)
        got = np.array(call("./app", "x.raw", cwd=tmp_path).stdout.split(), np.float32)
        assert_close(got.reshape(want.shape), want, 1e-4)


def test_external_weights_are_found_and_checked(build, tmp_path):
    graph = small_network(8)
    bundle = build(graph, NATIVE, "--weights", "external")
    weights, shipped = bundle.folder / "net_weights.bin", tmp_path / "shipped"
    assert weights.read_bytes()[64:1064] not in (bundle.folder / "libnet.a").read_bytes()
    shipped.mkdir()
    program = bundle.link(PORTABLE, shipped / "app")
    # Neither the folder of the build nor the working directory is searched.
    for start in ([program], ["bash", "-c", f'exec -a ./app "{program}" "$@"', "bash"]):
        report = run_portable(graph, bundle.folder, *start)
        assert report.status == BAD_WEIGHTS
        assert "net_weights.bin is not beside" in report.messages

    weights = weights.rename(tmp_path / "renamed")
    assert run_portable(graph, tmp_path, program, weights=weights).status == 0
    weights.rename(shipped / "net_weights.bin")
    assert run_portable(graph, tmp_path, program).status == 0

    other = build(small_network(8, seed=1), NATIVE, "--emit", "source").folder
    report = run_portable(graph, tmp_path, program, env={"CASTNN_WEIGHTS_DIR": other})
    assert report.status == BAD_WEIGHTS
    assert "fingerprint" in report.messages

    weights.write_bytes((shipped / "net_weights.bin").read_bytes()[:-4096] + bytes(4096))
    report = run_portable(graph, tmp_path, program, weights=weights)
    assert report.status == BAD_WEIGHTS
    assert "damaged" in report.messages


def test_a_library_knows_no_path_and_finds_its_weights_from_any_folder(tmp_path):
    onnx.save(small_network(4).model(), tmp_path / "net.onnx")
    options = ["--target=generic", "--weights=external", "--cxxflags=-g -O0"]
    castnn("compile", "net.onnx", "-o", "out", *options, cwd=tmp_path)
    for library in ("libnet.a", "libnet.so"):
        assert tmp_path.name.encode() not in (tmp_path / "out" / library).read_bytes()
    script = (
        "import ctypes, os; net = ctypes.CDLL('out/libnet.so'); os.chdir('/');"
        "print(net.net_create(None, ctypes.byref(ctypes.c_void_p())))"
    )
    assert call(sys.executable, "-c", script, cwd=tmp_path).stdout == "0\n"


def test_optimizing_for_size_keeps_weights_as_small_as_the_model_has_them(build, target):
    g = Graph()
    pads = [1] * 4
    x = g.Conv(g.input([1, 32, 16, 16]), g.normal(32, 32, 3, 3, scale=0.1), pads=pads)
    few_channels = g.Conv(x, g.normal(3, 32, 7, 7, scale=0.1))
    fp16 = g.Cast(g.normal(32, 32, 3, 3, scale=0.1).astype(np.float16), to=onnx.TensorProto.FLOAT)
    g.output(few_channels, g.Conv(x, fp16, pads=pads))

    bundle = build(g, target, "--optimize", "size")
    assert bundle.manifest["weight_bytes"] <= 1.1 * g.model().ByteSize()
    for got, want in zip(bundle.run(g.feed), reference(g), strict=True):
        assert_close(got, want)


def test_targets_share_weights_that_they_pack_alike(build):
    graph = Graph()
    graph.output(graph.Gather(graph.normal(500, 64), graph.input(np.array([3, 499]))))
    bundle = build(graph, Target("x86-avx2,arm-neon,generic"), "--emit", "source")
    assert 1 <= bundle.manifest["weight_bytes"] / (500 * 64 * 4) < 1.1


@pytest.mark.full
def test_a_model_above_2_gb_gets_external_weights(tmp_path):
    rows, columns = 600_000, 1024
    picked = {0: 1.0, rows // 2: 2.0, rows - 1: 3.0}
    table = np.memmap(tmp_path / "table.bin", np.float32, "w+", shape=(rows, columns))
    for row, value in picked.items():
        table[row] = value
    table.flush()

    graph = Graph()
    graph.output(graph.Gather("table", graph.input(np.array(list(picked)), "rows")))
    weight = onnx.TensorProto(name="table", data_type=1, dims=[rows, columns], data_location=1)
    weight.external_data.add(key="location", value="table.bin")
    graph.weights.append(weight)
    (tmp_path / "net.onnx").write_bytes(graph.model().SerializeToString())

    try:
        assert "external" in castnn("compile", "net.onnx", "-o", "net", cwd=tmp_path).stderr
        (got,) = Bundle(tmp_path / "net").run(graph.feed)
        assert (got == np.array(list(picked.values()))[:, None]).all()
    finally:
        shutil.rmtree(tmp_path)


def test_names_are_only_text(build, target):
    """They may be no C identifiers, collide once cleaned, or end a comment, string or line."""
    names = ["a/b", "a.b", "a_b", "1st", "int", "session", "*/ x /*", 'q"\\', "??/", "图\n#error"]
    g = Graph()
    total = g.Sum(*(g.input([3], name) for name in names), name="*/ \\")
    g.output(*g.Neg(total, outputs=["a:b"], name="line\n#error"))
    g.output(*g.Abs(total, outputs=["%s%n;${x}"], name=')"'))
    bundle = build(g, target)
    assert [entry["name"] for entry in bundle.manifest["inputs"]] == names
    assert [entry["name"] for entry in bundle.manifest["outputs"]] == ["a:b", "%s%n;${x}"]
    check_against_reference(bundle, g)


def test_large_weights_are_in_both_libraries(build):
    """From 64 MiB on, castnn itself makes the build id."""
    g = Graph()
    table = np.arange(17 << 20, dtype=np.int32).reshape(-1, 16)
    g.output(g.Gather(table, g.input(np.array([0, -1]))))
    bundle = build(g)
    np.testing.assert_array_equal(bundle.run(g.feed)[0], table[[0, -1]])
    assert "net_weights.cpp.o" in call("ar", "t", bundle.folder / "libnet.a").stdout.split()
    shared = bundle.folder / "libnet.so"
    assert shared.stat().st_size > table.nbytes
    assert re.search(r"Build ID: [0-9a-f]{40}\n", call("readelf", "-n", shared).stdout)
