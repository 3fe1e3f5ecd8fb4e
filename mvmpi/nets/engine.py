"""The torch engine: a model's stages run eagerly in float32, on a GPU if there is one."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from mvmpi.model import Model
from mvmpi.nets.scheme import Scheme
from mvmpi.nets.weights import load_cnn1, load_scheme

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
Stage = Callable[..., list[np.ndarray]]


class TorchEngine:
    def __init__(self, model: Model, threads: int) -> None:
        torch.set_num_threads(threads)
        # On a GPU, convolutions would otherwise keep only ten bits of each float32.
        torch.backends.cudnn.allow_tf32 = False
        self._model = model
        self._schemes: dict[str, Scheme] = {}

    def cnn1(self) -> Stage:
        return on_arrays(load_cnn1(self._model).cnn1.to(DEVICE))

    def stage(self, scheme: str, name: str) -> Stage:
        if scheme not in self._schemes:
            self._schemes[scheme] = load_scheme(self._model, scheme).to(DEVICE)
        return on_arrays(getattr(self._schemes[scheme], name))


def on_arrays(function: Callable[..., Any]) -> Stage:
    @torch.inference_mode()
    def stage(*arrays: np.ndarray) -> list[np.ndarray]:
        outputs = function(*(torch.from_numpy(array).to(DEVICE) for array in arrays))
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        return [output.cpu().numpy() for output in outputs if output is not None]

    return stage
