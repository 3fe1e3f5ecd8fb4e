"""What a backbone would cost a camera, before any training."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from mvmpi.data.views import IMAGES
from mvmpi.node.cost import median_ms
from mvmpi.node.engines import load_graph
from mvmpi.training.export import export_cnn1
from mvmpi.training.quantise import Graph
from mvmpi.training.recipe import StepOne
from mvmpi.training.start import starting_point


def multiply_adds(network: nn.Module, inputs: torch.Tensor) -> int:
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        network(inputs)
    return counter.get_total_flops() // 2


def survey(name: str | None, size: int | None) -> dict[str, Any]:
    """Describe CNN1 as `mvmpi train` would cut it for photographs. Its weights are random."""
    network, backbone = starting_point(
        StepOne(name, size=size, from_scratch=True), {"style": IMAGES}, 2
    )
    cnn1, size = network.cnn1, network.cnn1.preprocessing.size
    image = np.random.default_rng(0).integers(256, size=(1, size, size, 3), dtype=np.uint8)
    for layer in cnn1.modules():
        if isinstance(layer, nn.BatchNorm2d):
            # Left as they start, these are alike or zero, and the exporter would store one for all.
            nn.init.uniform_(layer.weight, 0.5, 1)
            nn.init.normal_(layer.bias, std=0.1)
    with tempfile.TemporaryDirectory() as folder:
        graph = Graph(export_cnn1(cnn1, Path(folder)), Path(folder, "int8.onnx"), [(image,)], True)
        graph.write(graph.layers())
        exact, rough = (load_graph(path, threads=1) for path in (graph.source, graph.target))
        return {
            "backbone": backbone.name,
            "pixels": size,
            "parameters": sum(each.numel() for each in cnn1.parameters()),
            "multiply_adds": multiply_adds(cnn1, torch.from_numpy(image)),
            "int8_bytes": graph.target.stat().st_size,
            "float32_ms": median_ms(lambda: exact(image)),
            "int8_ms": median_ms(lambda: rough(image)),
            "maps": backbone.maps,
            "elements": backbone.elements,
            "view_bytes": 4 * backbone.maps * backbone.elements,
        }
