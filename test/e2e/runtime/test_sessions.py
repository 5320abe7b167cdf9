"""What a session takes from the system, and that its threads do not race."""

import pytest

from cases.bundles import (
    BAD_WEIGHTS,
    OUT_OF_MEMORY,
    PROGRAMS,
    THREAD_ERROR,
    small_network,
    uses_threads,
)
from harness import NATIVE, Target, call, compile_model

WRAPPED = ["malloc", "free", "mmap", "munmap", "pthread_create", "pthread_join"]


def link_resources(folder, graph, *options):
    bundle = compile_model(graph, folder / "net", NATIVE, *options)
    wraps = [f"-Wl,--wrap={function}" for function in WRAPPED]
    return bundle.link(PROGRAMS / "resources.c", folder / "resources", *wraps)


@pytest.fixture(scope="module")
def resources(tmp_path_factory):
    return link_resources(tmp_path_factory.mktemp("resources"), small_network())


def test_10000_runs_allocate_nothing(resources):
    call(resources, "runs")


def test_1000_sessions_leave_nothing(resources):
    call(resources, "cycles")


def test_a_session_in_the_callers_workspace_takes_nothing(resources):
    call(resources, "workspace")


def test_each_failing_request_in_create_gives_a_status(resources, tmp_path):
    weights = {"CASTNN_WEIGHTS_DIR": tmp_path / "net"}

    def statuses(program):
        return list(map(int, call(program, "failures", env=weights).stdout.split()))

    threads = [THREAD_ERROR, THREAD_ERROR, 0]
    assert statuses(resources) == [OUT_OF_MEMORY, OUT_OF_MEMORY, *threads]
    # This one maps its weights, and a workspace of huge pages.
    large = link_resources(tmp_path, small_network(128), "--weights", "external")
    assert statuses(large) == [OUT_OF_MEMORY, BAD_WEIGHTS, OUT_OF_MEMORY, *threads]


def test_eight_sessions_at_once_are_clean_under_thread_sanitizer(build, tmp_path):
    target = Target("native", cxxflags=("-fsanitize=thread",), cc=("clang-22",))
    bundle = build(small_network(64), target, "--cxx", "clang++-22")
    assert uses_threads(bundle)
    program = bundle.link(PROGRAMS / "sessions.c", tmp_path / "sessions", "-fsanitize=thread")
    assert call(program).stderr == ""
