"""Engines run a model's stages: arrays for one frame in, a list of arrays out."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import numpy as np
import onnxruntime

from mvmpi.errors import needs_extra
from mvmpi.model import Model

Stage = Callable[..., list[np.ndarray]]


class Engine(Protocol):
    def cnn1(self) -> Stage: ...

    def stage(self, scheme: str, name: str) -> Stage: ...


def open_engine(name: str, model: Model, threads: int) -> Engine:
    if name == "onnx":
        return OnnxEngine(model, threads)
    with needs_extra("train"):
        from mvmpi.nets.engine import TorchEngine
    return TorchEngine(model, threads)


class OnnxEngine:
    def __init__(self, model: Model, threads: int) -> None:
        self._model = model
        self._threads = threads

    def cnn1(self) -> Stage:
        return load_graph(self._model.file("cnn1.onnx"), self._threads)

    def stage(self, scheme: str, name: str) -> Stage:
        network = self._model.scheme(scheme).network
        return load_graph(self._model.file(f"{network}.{name}.onnx"), self._threads)


def load_graph(path: Path, threads: int) -> Stage:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # Threads that spin between frames would hold cores that other ranks need.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    inputs = [each.name for each in session.get_inputs()]
    outputs = [each.name for each in session.get_outputs()]
    return lambda *arrays: session.run(outputs, dict(zip(inputs, arrays, strict=True)))
