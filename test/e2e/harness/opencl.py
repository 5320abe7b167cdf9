"""Runs bundles on the test double, which stands in for other OpenCL devices, or on Oclgrind."""

from contextlib import contextmanager

from .programs import CASTNN

DOUBLE = CASTNN.parent.parent / "lib" / "libcastnn_opencl_double.so"
TOLERANCES = {"fp16": 5e-3, "bf16": 4e-2, "tf32": 3e-3}
"""For a layer on tensor cores, by precision."""


def pretend(device):
    """The environment of a device in test/unit/targets/opencl/double/DoubleControl.h."""
    return {"CASTNN_OPENCL_LIBRARY": DOUBLE, "CASTNN_DOUBLE_DEVICE": device}


@contextmanager
def oclgrind(folder, group_size=256, local_bytes=16 << 10):
    """Gives the command that starts a program under Oclgrind, and its environment.

    Oclgrind finds accesses out of bounds, races and misuse of the API, and only logs them.
    """
    log = folder / "oclgrind.log"
    (folder / "oclgrind.icd").write_text("/usr/lib/oclgrind/liboclgrind-rt-icd.so\n")
    checks = ["--check-api", "--data-races", "--uniform-writes", "--log", log]
    limits = ["--max-wgsize", group_size, "--local-mem-size", local_bytes]
    yield ["oclgrind", *checks, *limits], {"OCL_ICD_VENDORS": folder, "CASTNN_OPENCL_CACHE": "off"}
    assert log.read_text()[:2000] == ""
