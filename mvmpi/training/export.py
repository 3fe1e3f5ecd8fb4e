"""Turn stages into ONNX graphs."""

import logging
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from mvmpi.nets.cnn1 import Cnn1
from mvmpi.nets.scheme import Deciding, Scheme

OPSET = 18


class _Stage(nn.Module):
    def __init__(self, owner: nn.Module, method: str) -> None:
        super().__init__()
        self.owner, self.method = owner, method

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        stage: Callable[..., Any] = getattr(self.owner, self.method)
        outputs = stage(*inputs)
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        return tuple(output for output in outputs if output is not None)


@torch.no_grad()
def stage_inputs(scheme: Scheme, views: Tensor) -> dict[str, tuple[Tensor, ...]]:
    """Give each stage's inputs for one object's (1, K, N, m) maps."""
    summaries = scheme.summarise_each(views)
    inputs: dict[str, tuple[Tensor, ...]] = {
        "summarise": (views[:, 0],),
        "classify": scheme.inputs_of_cnn2(views, summaries),
    }
    if isinstance(scheme, Deciding):
        inputs["decide"] = summaries, torch.ones(views.shape[1])
    return inputs


def export_cnn1(cnn1: Cnn1, folder: Path) -> Path:
    size, path = cnn1.preprocessing.size, folder / "cnn1.onnx"
    export(cnn1, "forward", (torch.zeros(1, size, size, 3, dtype=torch.uint8),), path)
    return path


def export_scheme(scheme: Scheme, views: Tensor, folder: Path, name: str) -> dict[str, Path]:
    """Write a graph for each stage, that takes any number of views."""
    any_number = torch.export.Dim.DYNAMIC
    axes: dict[str, Sequence[Any]] = {
        "summarise": [None],
        "decide": [{1: any_number}, {0: any_number}],
        "classify": [None, None if isinstance(scheme, Deciding) else {1: any_number}],
    }
    paths = {}
    # Traced with one view, a graph would be fixed to one.
    for stage, inputs in stage_inputs(scheme, views[:, [0, 0, 0]]).items():
        paths[stage] = folder / f"{name}.{stage}.onnx"
        export(scheme, stage, inputs, paths[stage], axes[stage])
    return paths


def export(
    owner: nn.Module,
    method: str,
    inputs: tuple[Tensor, ...],
    path: Path,
    axes: Sequence[Any] | None = None,
) -> None:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _Stage(owner, method).eval(),
            tuple(each.clone(memory_format=torch.contiguous_format) for each in inputs),
            dynamic_shapes=(tuple(axes),) if axes else None,
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    # The exporter notes each node's source file, which would tell of the trainer's machine.
    for part in graph, *graph.node, *graph.input, *graph.output, *graph.initializer:
        del part.metadata_props[:]
    del graph.value_info[:]
    onnx.save(model, path)
