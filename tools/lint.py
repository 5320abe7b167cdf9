#!/usr/bin/env python3
"""Runs clang-format, clang-tidy, ruff, mypy and ShellCheck on the named files, or on all files.
It also refuses an include cycle between folders.

clang-tidy needs a build folder in which the files have been compiled. It passes over a file if
neither that file, the project's headers it includes nor the checks changed since a clean run.
"""

import argparse
import hashlib
import json
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CLEAN_RUNS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "castnn" / "lint"
INCLUDE = re.compile(r'^\s*#\s*include\s+"(.+?)"', re.MULTILINE)


def passes(command: Sequence[str | Path]) -> bool:
    """Runs a tool, and shows its output only if it fails."""
    done = subprocess.run(
        command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if done.returncode != 0:
        print(done.stdout, end="", flush=True)
    return done.returncode == 0


def project_files() -> list[Path]:
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(command, cwd=ROOT, text=True).split("\0")
    return [ROOT / name for name in names if (ROOT / name).is_file()]


@cache
def direct_includes(file: Path) -> list[Path]:
    names = INCLUDE.findall(file.read_text())
    candidates = [folder / name for name in names for folder in (ROOT, file.parent)]
    return [path.resolve() for path in candidates if path.is_file()]


def with_includes(source: Path) -> set[Path]:
    found, pending = {source}, [source]
    while pending:
        new = set(direct_includes(pending.pop())) - found
        found |= new
        pending += new
    return found


def tidy(source: Path, build: Path) -> bool:
    configs = [folder / ".clang-tidy" for folder in source.parents if folder.is_relative_to(ROOT)]
    digest = hashlib.sha256()
    for file in sorted(with_includes(source) | set(filter(Path.exists, configs))):
        digest.update(os.path.relpath(file, ROOT).encode() + file.read_bytes())
    stamp = CLEAN_RUNS / digest.hexdigest()
    if stamp.exists():
        return True
    if not passes(["clang-tidy-22", "--quiet", "-p", build, source]):
        return False
    CLEAN_RUNS.mkdir(parents=True, exist_ok=True)
    stamp.touch()
    return True


def sources_to_tidy(files: list[Path], build: Path) -> list[Path]:
    """The compiled files among `files`, and for each header one compiled file that includes it."""
    database = json.loads((build / "compile_commands.json").read_text())
    compiled = sorted({Path(entry["file"]) for entry in database} & set(project_files()))
    chosen = [source for source in compiled if source in files]
    for header in (file for file in files if file.suffix == ".h"):
        user = next(
            (source for source in chosen + compiled if header in with_includes(source)), None
        )
        if user and user not in chosen:
            chosen.append(user)
    return chosen


def has_no_include_cycle() -> bool:
    """A folder counts apart from the folders within it."""
    included: dict[Path, set[Path]] = {}
    for file in project_files():
        if file.suffix in (".cpp", ".h"):
            folders = {header.parent for header in direct_includes(file)} - {file.parent}
            included.setdefault(file.parent, set()).update(folders)
    try:
        TopologicalSorter(included).prepare()
    except CycleError as cycle:
        print("Folders include each other:", *(path.relative_to(ROOT) for path in cycle.args[1]))
        return False
    return True


def lint_cxx(files: list[Path], build: Path, jobs: int) -> bool:
    formatted = passes(["clang-format-22", "--dry-run", "-Werror", *files])
    with ThreadPoolExecutor(jobs) as pool:
        tidied = list(pool.map(lambda source: tidy(source, build), sources_to_tidy(files, build)))
    return has_no_include_cycle() and formatted and all(tidied)


def lint_python(files: list[Path]) -> bool:
    module = [sys.executable, "-m"]
    results = [
        passes([*module, "ruff", "check", *files]),
        passes([*module, "ruff", "format", "--diff", *files]),
    ]
    typed = [
        file
        for file in files
        if not file.is_relative_to(ROOT / "test") or file.is_relative_to(ROOT / "test/trained")
    ]
    if typed:
        results.append(passes([*module, "mypy", *typed]))
    return all(results)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("-j", "--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    files = [file.resolve() for file in options.files] or project_files()
    cxx = [file for file in files if file.suffix in (".c", ".cpp", ".h", ".hpp")]
    python = [file for file in files if file.suffix == ".py"]
    shell = [file for file in files if file.suffix == ".sh" or file == ROOT / ".ci" / "run"]
    shell_clean = not shell or passes(["shellcheck", *shell])
    python_clean = not python or lint_python(python)
    cxx_clean = not cxx or lint_cxx(cxx, options.build.resolve(), options.jobs)
    clean = shell_clean and python_clean and cxx_clean
    print(f"lint: {len(cxx + python + shell)} files,", "clean" if clean else "FAILED")
    return 0 if clean else 1


if __name__ == "__main__":
    sys.exit(main())
