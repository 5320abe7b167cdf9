"""Options and fixtures of the end-to-end tests.

A test that takes `target` runs once for each selected target, and one that takes `cpu_target` for
each but OpenCL. With `one_target` it runs on the first, and with --full on each.
`build(model, target, *options)` compiles a model and gives a `Bundle`.
"""

import itertools
import zlib

import pytest

from harness import CASTNN, NATIVE, TARGETS, Bundle, compile_model
from harness.targets import SAMPLED_TARGETS, USUAL_TARGETS

DEFAULT_TARGETS = ",".join(USUAL_TARGETS)
SAMPLING = 12


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run long suites whole, not their share")
    parser.addoption("--targets", default=DEFAULT_TARGETS, help="comma-separated targets")


def selected_targets(config):
    names = config.getoption("--targets").split(",")
    if unknown := set(names) - set(TARGETS):
        raise pytest.UsageError(f"unknown targets {sorted(unknown)}; choose from {list(TARGETS)}")
    return [TARGETS[name] for name in names]


def targets_of(metafunc):
    """Without --full or --targets, a sampled target has one test in `SAMPLING`, by its name."""
    config = metafunc.config

    def is_drawn(target):
        return zlib.crc32(f"{metafunc.function.__name__} {target}".encode()) % SAMPLING == 0

    takes_all = config.getoption("--full") or config.getoption("--targets") != DEFAULT_TARGETS
    ruled_out = [name for mark in metafunc.definition.iter_markers("not_on") for name in mark.args]
    targets = [target for target in selected_targets(config) if target.name not in ruled_out]
    return [t for t in targets if takes_all or t.name not in SAMPLED_TARGETS or is_drawn(t)]


def pytest_generate_tests(metafunc):
    targets = targets_of(metafunc)
    if "target" in metafunc.fixturenames:
        metafunc.parametrize("target", targets, ids=str)
    if "one_target" in metafunc.fixturenames:
        share = targets if metafunc.config.getoption("--full") else targets[:1]
        metafunc.parametrize("one_target", share, ids=str)
    if "cpu_target" in metafunc.fixturenames:
        metafunc.parametrize("cpu_target", [t for t in targets if t.name != "opencl"], ids=str)


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("full")])
        items[:] = [item for item in items if not item.get_closest_marker("full")]


def pytest_terminal_summary(terminalreporter, config):
    for target in selected_targets(config):
        if target.note:
            terminalreporter.write_line(f"{target}: {target.note}")
    if not config.getoption("--full"):
        terminalreporter.write_line("Long suites ran their fixed share; --full runs everything.")


@pytest.fixture(scope="session")
def full(request):
    """Whether a long suite is to run whole."""
    return request.config.getoption("--full")


@pytest.fixture
def build(tmp_path):
    numbers = itertools.count()

    def build_bundle(model, target=NATIVE, *options) -> Bundle:
        return compile_model(model, tmp_path / f"bundle{next(numbers)}", target, *options)

    return build_bundle


def use_cache(patch, folder):
    patch.setenv("CASTNN", str(CASTNN))
    patch.setenv("CASTNN_CACHE", str(folder))
    return folder


@pytest.fixture
def own_cache(monkeypatch, tmp_path):
    """Gives the Python package the compiler under test and an empty cache."""
    return use_cache(monkeypatch, tmp_path / "cache")


@pytest.fixture(scope="module")
def module_cache(tmp_path_factory):
    """The same, with one cache for the tests of a module."""
    with pytest.MonkeyPatch.context() as patch:
        yield use_cache(patch, tmp_path_factory.mktemp("cache"))
