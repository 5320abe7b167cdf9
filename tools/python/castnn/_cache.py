"""A folder of bundles, named by their content. Entries appear whole and never change."""

import hashlib
import json
import os
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

_INDEX = "index"
"""In each entry, the names of its other files."""


def root() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "castnn" / "bundles"
    folder = Path(os.environ.get("CASTNN_CACHE") or usual).absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        error.add_note("castnn keeps its builds there; set CASTNN_CACHE to another folder")
        raise
    return folder


def digest(parts: Iterable[bytes | Path]) -> str:
    """One key for a sequence of byte strings and files' contents."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, Path):
            with part.open("rb") as file:
                total.update(hashlib.file_digest(file, "sha256").digest())
        else:
            total.update(hashlib.sha256(part).digest())
    return total.hexdigest()[:40]


def find(key: str) -> Path | None:
    """The entry, unless it or any file of it is missing."""
    entry = root() / key
    with suppress(OSError, ValueError):
        if all((entry / name).exists() for name in json.loads((entry / _INDEX).read_bytes())):
            return entry
    return None


def add(fill: Callable[[Path], str]) -> Path:
    """Makes an entry with `fill`, which writes into a new folder and gives the entry's key."""
    with tempfile.TemporaryDirectory(dir=root(), prefix="unfinished-") as scratch:
        folder = Path(scratch) / "entry"
        folder.mkdir()
        entry = root() / fill(folder)
        (folder / _INDEX).write_text(json.dumps(os.listdir(folder)))
        if entry.exists() and not find(entry.name):  # A cleaner of old files has been here.
            with suppress(FileNotFoundError):
                entry.rename(Path(scratch) / "remains")
        try:
            folder.rename(entry)
        except OSError:
            if not entry.is_dir():  # otherwise another process made the same entry first
                raise
    return entry
