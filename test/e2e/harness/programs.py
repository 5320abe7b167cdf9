"""Runs castnn and other programs, and fails the test with their output if they go wrong."""

import os
import shlex
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
CASTNN = Path(os.environ.get("CASTNN", ROOT / "build" / "bin" / "castnn")).absolute()
# Keeps the user's cache clean, and spares PoCL compiling each kernel a second time for it.
os.environ.setdefault("CASTNN_OPENCL_CACHE", "off")


def call(*command, status=0, env=None, cwd=None, timeout=900):
    """Runs a program, which must exit with `status` unless that is None. `env` is added."""
    words = [str(word) for word in command]
    done = subprocess.run(
        words,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        env=os.environ | {name: str(value) for name, value in (env or {}).items()},
        cwd=cwd,
        timeout=timeout,
    )
    if status is not None and done.returncode != status:
        raise AssertionError(
            f"{shlex.join(words)}\nexited {done.returncode}, not {status}\n"
            f"{done.stdout}{done.stderr}"
        )
    return done


def castnn(*arguments, **settings):
    return call(CASTNN, *arguments, **settings)
