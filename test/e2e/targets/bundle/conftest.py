import shutil

import pytest

from harness import call


@pytest.fixture(scope="session")
def wine(tmp_path_factory):
    """The environment of a new Wine installation, which is large, and so is removed afterwards."""
    prefix = tmp_path_factory.mktemp("wine")
    env = {"WINEPREFIX": prefix, "WINEDEBUG": "-all", "WINEDLLOVERRIDES": "mscoree,mshtml="}
    yield env
    call("wineserver", "-k", env=env, status=None)
    call("wineserver", "-w", env=env)
    shutil.rmtree(prefix)
