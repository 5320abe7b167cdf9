"""Runs the castnn program, unless the cache already has its result."""

import io
import json
import os
import platform
import shutil
import subprocess
import tempfile
import time
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from . import _cache
from ._advice import in_python
from ._model import Model, load_entry, loaded_files
from ._sizes import Shape, Size, size_options, size_texts


class CompileError(RuntimeError):
    """castnn refused the model or the options, or the C++ compiler failed."""


class CompileNote(UserWarning):
    """What castnn remarked while it compiled a model, such as a size that it assumed."""


class Proto(Protocol):
    def SerializeToString(self) -> bytes: ...


Source = str | os.PathLike[str] | bytes | Proto


def program() -> Path:
    """The compiler: the one that CASTNN names, else the wheel's own."""
    name = os.environ.get("CASTNN") or Path(__file__).parent / "bin/castnn"
    if found := shutil.which(name):
        return Path(found)
    raise FileNotFoundError(f"{name} is no program; install castnn's wheel, or set CASTNN to one")


def _host() -> list[str]:
    """What decides the result besides the model and the options."""
    status = program().stat()
    features = ""
    with suppress(OSError), open("/proc/cpuinfo") as lines:
        features = next((line for line in lines if line.startswith(("flags", "Features"))), "")
    compiler = f"{status.st_size} {status.st_mtime_ns} {os.environ.get('CXX')}"
    return [compiler, platform.machine(), *platform.libc_ver(), features]


def _constant(value: ArrayLike | Proto, scratch: Path, number: int) -> str:
    """The value as `--const` takes it. A Python number gets the input's type."""
    if isinstance(value, int | float) and not isinstance(value, np.generic):
        return str(int(value) if isinstance(value, bool) else value)
    if hasattr(value, "SerializeToString"):
        name, content = f"constant{number}.pb", value.SerializeToString()
    else:
        buffer = io.BytesIO()
        array = np.asarray(value)
        np.save(buffer, np.array(array.tolist()) if array.dtype == object else array, False)
        name, content = f"constant{number}.npy", buffer.getvalue()
    (scratch / name).write_bytes(content)
    return str(scratch / name)


def _model_files(model: Source | Mapping[str, Source], scratch: Path) -> dict[str, Path]:
    """By the start of each one's operand: its name and `=`, if it has one."""

    def file(source: Source, stem: str) -> Path:
        if isinstance(source, str | os.PathLike):
            return Path(source).absolute()
        path = scratch / f"{stem}.onnx"
        path.write_bytes(source if isinstance(source, bytes) else source.SerializeToString())
        return path

    if not isinstance(model, Mapping):
        return {"": file(model, "model")}
    if wrong := [name for name in model if not (name.isascii() and name.isidentifier())]:
        raise ValueError(f"a model's name must be a C identifier, which {wrong[0]!r} is not")
    return {f"{name}=": file(source, name) for name, source in model.items()}


def _cached_bundle(
    models: dict[str, Path], options: list[str], scratch: Path, place: str
) -> tuple[_cache.Entry, list[str]]:
    """Finds or makes the bundle, and gives the compiler's notes with it. `scratch` holds the files
    made for this call, and `place` is the working folder if an option may name a relative path.

    Which other files a model reads shows only on compiling it. So the cache has a recipe that lists
    them, and the key of a build's record covers the recipe and those files.
    """
    start_ns = time.time_ns()
    operands = [f"{start}{path}" for start, path in models.items()]
    paths = list(map(str, models.values()))
    key_parts = [part.replace(str(scratch), "") for part in [*_host(), *operands, *options]]
    key_parts.append(place)
    recipe_key = _cache.digest(
        [json.dumps(key_parts).encode(), *models.values(), *sorted(scratch.iterdir())]
    )
    recipe = f"{recipe_key}.files"

    def record_name(files: list[str]) -> str:
        return _cache.digest([recipe_key.encode(), *map(Path, files)]) + ".build"

    with suppress(OSError, ValueError):
        record = _cache.read_record(record_name(_cache.read_record(recipe)))
        if entry := _cache.find(record["entry"]):
            return entry, record["notes"]

    files: list[str] = []
    notes: list[str] = []

    def build(folder: Path) -> None:
        command = [str(program()), "compile", *operands, "-o", str(folder), "--name=model"]
        done = subprocess.run([*command, "--json", *options], capture_output=True)
        said = done.stderr.decode(errors="replace")
        if done.returncode != 0:
            raise CompileError(said.strip())
        parts = f"\n{said}".replace(f"{scratch}/", "").split("\ncastnn: note: ")
        notes.extend(filter(None, map(str.strip, parts)))
        report = json.loads(done.stdout)
        manifest = folder / Path(report["manifest"]).name
        if not manifest.with_name("libmodel.so").exists():
            raise CompileError(
                "Python runs only bundles for Linux; for others, use `castnn compile`"
            )
        others = [file for file in report["depends_on"] if file not in paths]
        files.extend(file for file in others if Path(file).parent != scratch)
        # The others hold further copies of the weights, or are of no use without those.
        for file in set(folder.iterdir()) - set(loaded_files(manifest)):
            file.unlink()

    entry = _cache.add(build)
    name = record_name(files)
    # If a file changed meanwhile, nobody knows which version was read: never find this again.
    if all(os.stat(file).st_ctime_ns <= start_ns for file in [*paths, *files]):
        _cache.write_record(recipe, files)
        _cache.write_record(name, {"entry": entry.folder.name, "notes": notes})
    return entry, notes


def compile(
    model: Source | Mapping[str, Source],
    *,
    target: str = "native",
    precision: str = "fp32",
    shapes: Mapping[str, Shape | Sequence[Shape]] | None = None,
    dims: Mapping[str, Size | Sequence[Size]] | None = None,
    bound: int | Mapping[str, int] | None = None,
    constants: Mapping[str, ArrayLike | Proto] | None = None,
    outputs: Sequence[str] = (),
    states: Mapping[str, str] | None = None,
    kv_cache: int | None = None,
    last_token: bool = False,
    options: Sequence[str] = (),
    threads: int = 0,
    seed: int = 0,
) -> Model:
    """Compiles a model file, an `onnx.ModelProto` or its bytes, and loads the result.

    A dictionary of those, by name, makes one bundle of several models.

    `precision`, `shapes`, `dims`, `bound`, `constants`, `outputs`, `states`, `kv_cache` and
    `last_token` are the command line's `--precision`, `--shape`, `--dim`, `--bound`, `--const`,
    `--output`, `--state`, `--kv-cache` and `--last-token`, and `options` are any further arguments
    for it. `threads` and `seed` are as for `load`.
    A size in `shapes` or `dims` is a number or a `range`, such as `range(32, 961, 32)`. A list of
    shapes or of sizes gets code for each.

    Builds are kept in the folder that CASTNN_CACHE names, by default ~/.cache/castnn/bundles. Each
    of the compiler's notes becomes a `CompileNote` warning, for a build that was kept too.
    """
    if isinstance(outputs, str) or isinstance(options, str):
        raise TypeError("outputs and options take a list of strings, not one string")
    sizes = size_texts(shapes or {}, dims or {})
    arguments = ["--target", target, "--precision", precision, *options, *size_options(sizes)]
    if isinstance(bound, Mapping):
        arguments += [f"--bound={name}={most}" for name, most in bound.items()]
    elif bound is not None:
        arguments.append(f"--bound={bound}")
    for name in outputs:
        arguments += ["--output", name]
    arguments += [f"--state={before}={after}" for before, after in (states or {}).items()]
    if kv_cache is not None:
        arguments.append(f"--kv-cache={kv_cache}")
    if last_token:
        arguments.append("--last-token")

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        for number, (name, value) in enumerate((constants or {}).items()):
            arguments += ["--const", f"{name}={_constant(value, scratch, number)}"]
        models = _model_files(model, scratch)
        try:
            entry, notes = _cached_bundle(
                models, arguments, scratch, os.getcwd() if options else ""
            )
        except CompileError as error:
            raise CompileError(in_python(str(error), sizes, options)) from None
    for note in notes:
        warnings.warn(in_python(note, sizes, options), CompileNote, stacklevel=2)
    return load_entry(entry, threads, seed)
