"""Runs bundles on the test double, which stands in for other OpenCL devices."""

from .programs import CASTNN

DOUBLE = CASTNN.parent.parent / "lib" / "libcastnn_opencl_double.so"


def pretend(device):
    """The environment of a device in test/unit/targets/opencl/double/DoubleControl.h."""
    return {"CASTNN_OPENCL_LIBRARY": DOUBLE, "CASTNN_DOUBLE_DEVICE": device}
