"""The Python package's cache mends itself, is private, stays small and keeps the notes."""

import gc
import os
import pickle
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import castnn
import numpy as np
import onnx
import pytest
from castnn import _cache

from cases.bundles import small_network
from harness import CASTNN, ROOT, Graph, call, reference

OFFSETS = np.arange(100_000, dtype=np.float32)


@pytest.fixture(autouse=True)
def cache(own_cache):
    return own_cache


def compile_shift(*options, rows=1):
    g = Graph()
    g.output(g.Add(g.input([1, len(OFFSETS)], declared=[rows, len(OFFSETS)]), OFFSETS))
    return castnn.compile(g.model(), target="generic", options=["--cxxflags=-O0", *options])


def check(model):
    assert np.array_equal(model(OFFSETS[None])[0][0], 2 * OFFSETS)


def add_entry(number, days_idle=0):
    """Of 1 MB, and not in use."""
    entry = _cache.add(lambda folder: (folder / "data").write_bytes(bytes([number]) * 10**6))
    os.utime(entry.folder, (time.time() - days_idle * 86400,) * 2)
    return entry.folder


def test_damage_to_any_file_is_mended(cache):
    saved = pickle.dumps(compile_shift("--weights=external"))
    gc.collect()

    def damage(file):
        data = bytearray(file.read_bytes())
        data[len(data) // 2] ^= 1
        file.unlink()
        file.write_bytes(data)
        return data

    files = list(cache.glob("*/*"))
    assert len(files) == 3
    for file in files:
        damaged = damage(file)
        check(pickle.loads(saved))
        assert file.read_bytes() != damaged
    for pattern in ("*/*.so", "*.build"):
        (file,) = cache.glob(pattern)
        damaged = damage(file)
        model = compile_shift("--weights=external")
        check(model)
        assert file.read_bytes() != damaged


def test_a_build_is_private_stored_once_and_keeps_its_notes(cache, monkeypatch):
    cache.mkdir(0o755)
    for _ in range(2):
        with pytest.warns(castnn.CompileNote, match="rows") as notes:
            model = compile_shift(rows="rows")
        assert [note.filename for note in notes] == [__file__]
        monkeypatch.setenv("PATH", "")  # no C++ compiler from here on
    check(pickle.loads(pickle.dumps(model)))
    paths = [cache, *cache.rglob("*")]
    assert not [path for path in paths if path.stat().st_mode & 0o077]
    assert sum(path.stat().st_size for path in paths) < 1.5 * OFFSETS.nbytes


def test_a_folder_with_other_uses_keeps_its_mode_and_files(cache, monkeypatch):
    mine = cache / ("a" * 40)
    mine.mkdir(parents=True)
    cache.chmod(0o755)
    os.utime(mine, (0, 0))
    monkeypatch.setenv("CASTNN_CACHE_SIZE", "0")
    assert add_entry(0).stat().st_mode & 0o777 == 0o700
    assert mine.exists()
    assert cache.stat().st_mode & 0o777 == 0o755


def test_the_stale_and_the_least_recently_used_are_evicted(cache, monkeypatch):
    monkeypatch.setenv("CASTNN_CACHE_SIZE", "3.5 MB")
    stale, old, older = add_entry(0, 31), add_entry(1, 2), add_entry(2, 3)
    assert not stale.exists()
    abandoned, released = cache / "castnn-unfinished-x", cache / ("0" * 40)
    for folder in (abandoned, released):
        folder.mkdir()
        (folder / "index").touch()
        (folder / "libmodel.so").touch()
        os.utime(folder, (0, 0))
    assert _cache.find(older.name)
    kept = {older, add_entry(3), add_entry(4)}
    assert set(cache.iterdir()) == kept
    assert not old.exists()

    monkeypatch.setenv("CASTNN_CACHE_SIZE", "large")
    with pytest.raises(ValueError, match="CASTNN_CACHE_SIZE"):
        add_entry(5)


def test_eviction_by_another_process_spares_a_live_model(cache):
    def evict_all():
        script = "from castnn import _cache; _cache.add(lambda folder: None)"
        env = {"CASTNN_CACHE_SIZE": 0, "PYTHONPATH": ROOT / "python"}
        call(sys.executable, "-c", script, env=env)

    model = compile_shift("--weights=external")
    evict_all()
    model = model.new_session()  # as a second thread would get
    check(model)
    saved, folder = pickle.dumps(model), model.folder
    del model
    evict_all()
    assert not folder.exists()
    check(pickle.loads(saved))
    shutil.rmtree(cache)
    check(pickle.loads(saved))


SCORE = """import castnn, numpy, sys
print(castnn.compile(sys.argv[1], target="generic", options=["--cxxflags=-O0"])(
    numpy.ones((1, 16, 4, 4), numpy.float32))[0][0, 0])"""


def test_compiles_that_share_a_cache(cache, tmp_path):
    for seed in (0, 1):
        onnx.save(small_network(4, seed).model(), tmp_path / f"{seed}.onnx")
    env = {"CASTNN": CASTNN, "CASTNN_CACHE": cache, "PYTHONPATH": ROOT / "python"}

    def score(seed):
        return float(call(sys.executable, "-c", SCORE, tmp_path / f"{seed}.onnx", env=env).stdout)

    seeds, feed = [0, 0, 1], {"x": np.ones((1, 16, 4, 4), np.float32)}
    wanted = [reference(small_network(4, seed), feed)[0][0, 0] for seed in seeds]
    with ThreadPoolExecutor(len(seeds)) as pool:
        assert list(pool.map(score, seeds)) == pytest.approx(wanted, 1e-4)
    assert sum(entry.is_dir() for entry in cache.iterdir()) == 2
