"""Every CPU target builds with clang-cl, and so do the branches that are meant for MSVC itself."""

import shutil

import pytest

from cases.bundles import BAD_WEIGHTS, PROGRAMS, run_portable
from cases.portability import varied_network
from harness import Target, call, compile_model
from harness.targets import CPU_FLAGS

PORTABLE = PROGRAMS / "portable.c"
MINGW = "x86_64-w64-mingw32-gcc"
NETWORK = varied_network()
X86 = ["x86-amx", "x86-avx512", "x86-avx2", "generic"]
NEEDS = {"x86-avx512": "avx512f", "x86-avx2": "avx2", "generic": "sse2"}
# Wine's headers stand in for Microsoft's. One of them defines what Clang has built in.
WINE_HEADERS = (
    "-imsvc /usr/include/wine/wine/msvcrt -imsvc /usr/include/wine/wine/windows "
    "-DWINE_UNICODE_NATIVE -D_InterlockedCompareExchange128=compareExchange128"
)


def sources_for(folder, targets):
    return compile_model(NETWORK, folder / "net", Target(",".join(targets)), "--emit=source").folder


def build_with_clang_cl(sources, processor, flags=""):
    """Through the bundle's own CMakeLists.txt."""
    out = sources.with_name("out")
    settings = {
        "SYSTEM_NAME": "Windows",
        "BUILD_TYPE": "Release",
        "CXX_COMPILER": "clang-cl-22",
        "CXX_COMPILER_TARGET": f"{processor}-pc-windows-msvc",
        "CXX_FLAGS": f"{WINE_HEADERS} /GS- /Zl /W4 /WX {flags}",
        "AR": shutil.which("llvm-lib-22"),
        "TRY_COMPILE_TARGET_TYPE": "STATIC_LIBRARY",
    }
    options = [f"-DCMAKE_{name}={value}" for name, value in settings.items()]
    call("cmake", "-S", sources, "-B", out, "-GNinja", *options)
    call("cmake", "--build", out)
    return out / "net.lib"


def run_each_target(program, env):
    """Those that this CPU lacks must say so."""
    for name in X86[1:]:
        report = run_portable(
            NETWORK, program.parent, "wine", program, env=env | {"ONLY_TARGET": name}
        )
        assert report.target == (name if NEEDS[name] in CPU_FLAGS else ""), report.messages


def test_clang_cl_builds_every_x86_target_and_they_run(tmp_path, wine):
    sources = sources_for(tmp_path, X86)
    library = build_with_clang_cl(sources, "x86_64", "/arch:AVX2 /fp:fast")
    code = call("llvm-objdump-22", "-d", library).stdout
    assert all(name in code for name in ("vpdpbusd", "tdpb", "vfmadd231ps"))
    runtime = next(tmp_path.rglob("net.cpp.obj"))
    assert "vmov" not in call("llvm-objdump-22", "-d", runtime).stdout

    # What Microsoft's library would define.
    names = ["-Wl,--defsym,__chkstk=___chkstk_ms", "-Wl,--defsym,_fltused=0"]
    call(MINGW, "-I", sources, PORTABLE, library, *names, "-o", tmp_path / "app.exe")
    run_each_target(tmp_path / "app.exe", wine)


@pytest.mark.parametrize(
    ("chosen", "processor", "instruction"),
    [("arm-neon", "aarch64", "sdot"), ("arm-neon32", "thumbv7", "vmull.s8")],
)
def test_clang_cl_builds_for_arm(tmp_path, chosen, processor, instruction):
    library = build_with_clang_cl(sources_for(tmp_path, [chosen]), processor)
    assert instruction in call("llvm-objdump-22", "-d", "--mattr=+neon,+dotprod", library).stdout


def as_for_msvc(sources):
    """GCC has MSVC's intrinsics, so it can build the code that is meant for that compiler."""
    for header in sources.glob("*.h"):
        header.write_text(header.read_text().replace("_MSC_VER", "ON").replace("__GNUC__", "OFF"))
    return ["-DON", "-w", "-fno-exceptions", "-I", sources]


def test_the_branches_for_msvc_on_x86(tmp_path, wine):
    """But for AMX's: GCC's intrinsics take a tile's number only as a literal."""
    sources, objects = sources_for(tmp_path, X86[1:]), []
    flags = as_for_msvc(sources)
    # MSVC takes any intrinsic anywhere, and GCC only with a flag.
    machines = ["cooperlake", "haswell", "x86-64"]
    for source in sources.glob("*.cpp"):
        machine = machines[int(source.name[8])] if "kernels" in source.name else "x86-64"
        objects.append(source.with_suffix(".o"))
        own = [f"-march={machine}", "-mxsave", "-Wa,-muse-unaligned-vector-move"]
        call(MINGW, *flags, *own, "-c", source, "-o", objects[-1])

    shipped, env = tmp_path / "Программы", wine | {"LC_ALL": "C.UTF-8"}
    shipped.mkdir()
    call(MINGW, "-I", sources, PORTABLE, *objects, "-o", shipped / "app.exe")
    report = run_portable(NETWORK, tmp_path, "wine", shipped / "app.exe", env=env)
    assert report.status == BAD_WEIGHTS
    shutil.copy(sources / "net_weights.bin", shipped)
    run_each_target(shipped / "app.exe", env)


def test_the_branches_for_msvc_in_neon_kernels(tmp_path):
    sources = sources_for(tmp_path, ["arm-neon"])
    compiler = ["aarch64-linux-gnu-gcc", "-march=armv8.2-a+dotprod", "-I", sources]
    rest = [sources / "net.cpp", sources / "net_weights.cpp"]
    call(*compiler, "-fno-exceptions", "-c", *rest, cwd=tmp_path)
    call(*compiler, *as_for_msvc(sources), "-c", *sources.glob("*kernels*.cpp"), cwd=tmp_path)
    call(*compiler, "-static", PORTABLE, *tmp_path.glob("*.o"), "-lm", "-o", tmp_path / "app")
    assert run_portable(NETWORK, tmp_path, "qemu-aarch64", tmp_path / "app").status == 0
