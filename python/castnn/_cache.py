"""A private folder of bundles, each named by its content, and of small records that lead to them.

Entries appear whole and never change. Whoever uses one holds a shared lock on its folder, which
keeps it from eviction. Whoever adds or evicts one holds a lock on the cache's folder.
"""

import fcntl
import hashlib
import json
import os
import re
import shutil
import stat
import tempfile
import time
import uuid
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

DEFAULT_SIZE = "5G"
KEPT_SECONDS = 30 * 24 * 3600
_UNFINISHED = "castnn-unfinished-"
_UNFINISHED_SECONDS = 3600


class Entry:
    """A folder that is not evicted while this object lives, here or in a forked child."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        weakref.finalize(self, os.close, self.descriptor).atexit = False
        fcntl.flock(self.descriptor, fcntl.LOCK_SH)


def _is_cached(path: Path) -> bool:
    """The user may name a folder that holds other things too."""
    if re.fullmatch(r"[0-9a-f]{32,40}", path.name):  # as release 0.1.0 named its entries
        return os.path.isfile(path / "index") and any(path.glob("lib*.so"))
    return bool(
        re.fullmatch(rf"[0-9a-f]{{40}}\.(bundle|files|build|variants)|{_UNFINISHED}\w+", path.name)
    )


def _is_trusted(status: os.stat_result) -> bool:
    """What another user put into a shared folder may be any code."""
    return status.st_uid in (os.geteuid(), 0)


def root() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "castnn" / "bundles"
    folder = Path(os.environ.get("CASTNN_CACHE") or usual).absolute()
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        error.add_note("castnn keeps its builds there; set CASTNN_CACHE to another folder")
        raise
    # A folder that others have a use for keeps its mode. Each item is private in any case.
    status = folder.stat()
    if status.st_mode & 0o077 and not status.st_mode & stat.S_ISVTX:
        with suppress(OSError):
            if status.st_uid == os.geteuid() and all(map(_is_cached, folder.iterdir())):
                folder.chmod(0o700)
    return folder


def _size_limit() -> float:
    text = os.environ.get("CASTNN_CACHE_SIZE", "").strip() or DEFAULT_SIZE
    if not (match := re.fullmatch(r"(\d+\.?\d*) *(?:([KMGT])(I?))?B?", text.upper())):
        raise ValueError(f"CASTNN_CACHE_SIZE is {text!r}, and must be a size such as 500M or 20G")
    return float(match[1]) * pow(1024.0 if match[3] else 1000.0, " KMGT".index(match[2] or " "))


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


def entry_name(files: Mapping[str, bytes | Path]) -> str:
    parts = (part for name in sorted(files) for part in (os.fsencode(name), files[name]))
    return f"{digest(parts)}.bundle"


def _name_by_content(folder: Path) -> str:
    return entry_name({file.name: file for file in folder.iterdir()})


def _mark_used(path: Path) -> None:
    with suppress(OSError):  # A cache may be read-only.
        os.utime(path)


def read_record(name: str) -> Any:
    """Raises OSError or ValueError unless there is such a record, as it was written."""
    with (root() / name).open("rb") as file:
        checksum, _, text = file.read().partition(b"\n")
        if not _is_trusted(os.fstat(file.fileno())) or checksum.decode() != digest([text]):
            raise ValueError(f"{name} is damaged")
    _mark_used(root() / name)
    return json.loads(text)


def write_record(name: str, value: object) -> None:
    text = json.dumps(value).encode()
    descriptor, unfinished = tempfile.mkstemp(dir=root(), prefix=_UNFINISHED)
    with open(descriptor, "wb") as file:
        file.write(digest([text]).encode() + b"\n" + text)
    try:
        os.replace(unfinished, root() / name)
    except (PermissionError, IsADirectoryError):  # The name is taken, and not by this user.
        os.unlink(unfinished)


def find(name: str) -> Entry | None:
    """The entry, unless it is missing or any byte of it has changed."""
    with suppress(OSError):
        entry = Entry(root() / name)
        status = os.fstat(entry.descriptor)
        if (
            _is_trusted(status)
            and _name_by_content(entry.folder) == name
            and os.path.samestat(status, entry.folder.stat())
        ):
            _mark_used(entry.folder)
            return entry
    return None


def add(fill: Callable[[Path], None]) -> Entry:
    """Makes an entry of the files that `fill` writes into a new folder, and evicts others."""
    limit = _size_limit()
    with tempfile.TemporaryDirectory(dir=root(), prefix=_UNFINISHED) as scratch:
        building = Entry(Path(scratch))
        folder = building.folder / "entry"
        folder.mkdir(0o700)
        fill(folder)
        for file in folder.iterdir():
            file.chmod(file.stat().st_mode & 0o700)
        name = _name_by_content(folder)
        with _exclusive(root()):
            entry = find(name) or _publish(folder, root() / name)
            _evict(limit)
    return entry


def _publish(folder: Path, place: Path) -> Entry:
    entry = Entry(folder)
    try:
        with suppress(FileNotFoundError):
            place.rename(folder.with_name("damaged"))
    except PermissionError:  # Another user has the same bundle in a shared folder.
        place = place.with_stem(digest([uuid.uuid4().bytes]))
    entry.folder = folder.rename(place)
    return entry


@contextmanager
def _exclusive(path: Path, flags: int = 0) -> Iterator[None]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | flags)
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # A child forked meanwhile shares the lock.
        os.close(descriptor)


def _evict(limit: float) -> None:
    """Removes what has long been unused, and then the least recently used down to `limit` bytes."""
    items, now = [], time.time()
    for path in root().iterdir():
        with suppress(OSError):
            status = path.lstat()
            if status.st_uid == os.geteuid() and _is_cached(path):
                if status.st_mode & 0o077:
                    path.chmod(status.st_mode & 0o700)
                size = status.st_size + sum(file.lstat().st_size for file in path.glob("*"))
                items.append((now - status.st_mtime, size, path))

    excess = sum(size for _, size, _ in items) - limit
    for idle, size, path in sorted(items, reverse=True):
        if path.name.startswith(_UNFINISHED):  # Its maker may not have locked it yet.
            due = idle > _UNFINISHED_SECONDS
        else:
            due = idle > KEPT_SECONDS or (excess > 0 and path.is_dir())
        if due and _remove_unless_held(path):
            excess -= size


def _remove_unless_held(path: Path) -> bool:
    with suppress(OSError):
        if path.is_dir():
            with _exclusive(path, fcntl.LOCK_NB):
                shutil.rmtree(path)
        else:
            path.unlink()
        return True
    return False
