"""Turn stages into ONNX graphs."""

import logging
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import onnx
import torch
from onnxscript.optimizer import remove_unused_nodes
from torch import Tensor, nn

from mvmpi.nets.cnn1 import Cnn1
from mvmpi.nets.scheme import Deciding, Scheme

OPSET = 18


Inputs = tuple[Tensor, ...]


class _Stages(nn.Module):
    """Some methods of a module, side by side."""

    def __init__(self, owner: nn.Module, methods: Iterable[str]) -> None:
        super().__init__()
        self.owner, self.methods = owner, list(methods)

    def forward(self, *inputs: Inputs) -> list[list[Tensor]]:
        pairs = zip(self.methods, inputs, strict=True)
        results = (getattr(self.owner, method)(*own) for method, own in pairs)
        outputs = (each if isinstance(each, tuple) else (each,) for each in results)
        return [[output for output in each if output is not None] for each in outputs]


@torch.no_grad()
def stage_inputs(scheme: Scheme, views: Tensor) -> dict[str, Inputs]:
    """Give each stage's inputs for one object's (1, K, N, m) maps."""
    summaries = scheme.summarise_each(views)
    inputs: dict[str, Inputs] = {
        "summarise": (views[:, 0],),
        "classify": scheme.inputs_of_cnn2(views, summaries),
    }
    if isinstance(scheme, Deciding):
        inputs["decide"] = summaries, torch.ones(views.shape[1])
    return inputs


def export_cnn1(cnn1: Cnn1, folder: Path) -> Path:
    size, path = cnn1.preprocessing.size, folder / "cnn1.onnx"
    image = torch.zeros(1, size, size, 3, dtype=torch.uint8)
    export(cnn1, {"forward": (image,)}, {"forward": path})
    return path


def export_scheme(scheme: Scheme, views: Tensor, folder: Path, name: str) -> dict[str, Path]:
    """Write a graph for each stage, that takes any number of views."""
    any_number = torch.export.Dim.DYNAMIC
    axes = {
        "summarise": (None,),
        "decide": ({1: any_number}, {0: any_number}),
        "classify": (None, None if isinstance(scheme, Deciding) else {1: any_number}),
    }
    # Traced with one view, a graph would be fixed to one.
    inputs = stage_inputs(scheme, views[:, [0, 0, 0]])
    paths = {stage: folder / f"{name}.{stage}.onnx" for stage in inputs}
    export(scheme, inputs, paths, [axes[stage] for stage in inputs])
    return paths


def export(
    owner: nn.Module,
    inputs: dict[str, Inputs],
    paths: dict[str, Path],
    axes: Sequence[Any] | None = None,
) -> None:
    """Write a graph for each method. They are traced as one, since most of the cost is set-up."""
    stages = _Stages(owner, inputs).eval()
    examples = tuple(
        tuple(each.clone(memory_format=torch.contiguous_format) for each in own)
        for own in inputs.values()
    )
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        results = stages(*examples)
        program = torch.onnx.export(
            stages,
            examples,
            dynamic_shapes=(tuple(axes),) if axes else None,
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    first_input = first_output = 0
    for method, given, made in zip(inputs, examples, results, strict=True):
        model = program.model_proto  # a new copy each time
        del model.graph.output[:first_output], model.graph.output[len(made) :]
        remove_unused_nodes(model)
        del model.graph.input[:first_input], model.graph.input[len(given) :]
        _save(model, paths[method])
        first_input, first_output = first_input + len(given), first_output + len(made)


def _save(model: onnx.ModelProto, path: Path) -> None:
    graph = model.graph
    # The exporter notes each node's source file, which would tell of the trainer's machine.
    for part in graph, *graph.node, *graph.input, *graph.output, *graph.initializer:
        del part.metadata_props[:]
    del graph.value_info[:]
    onnx.save(model, path)
