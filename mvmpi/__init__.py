"""Multi-view neural networks on clusters of small computers, over MPI."""

import os

from mvmpi import errors as errors

__version__ = "0.2.0"

# ONNX Runtime reads this once, on import; without it, it sends telemetry.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def __getattr__(name: str) -> object:
    """Give `classify` on first use, so that `mvmpi --help` imports nothing heavy."""
    if name != "classify":
        raise AttributeError(f"module 'mvmpi' has no attribute '{name}'")
    from mvmpi.api import classify

    return classify
