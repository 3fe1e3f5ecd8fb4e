"""Multi-view neural networks on clusters of small computers, over MPI."""

import os

__version__ = "0.1.0"

# ONNX Runtime reads this once, on import; without it, it sends telemetry.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
