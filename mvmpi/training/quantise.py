"""Make graphs int8, leaving in float the layers that would cost accuracy."""

import logging
import math
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization

from mvmpi.node.engines import load_graph

MAX_COST_POINTS = 0.5
SMALL_MATRIX = 1 << 15  # below this many weights, int8 saves neither time nor much space
ERROR_SAMPLES = 16

Inputs = Sequence[np.ndarray]


class _Samples(quantization.CalibrationDataReader):
    def __init__(self, name: str, samples: Sequence[Inputs]) -> None:
        self._feeds = ({name: sample[0]} for sample in samples)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


@dataclass(frozen=True)
class Graph:
    """A float graph, where its int8 form goes, and inputs like those it will get.

    CNN1's activations have ranges fixed from the samples. A scheme's find theirs in each frame,
    since they change with the number of views.
    """

    source: Path
    target: Path
    samples: Sequence[Inputs]
    fixed_ranges: bool

    def layers(self) -> list[str]:
        graph = onnx.load(self.source).graph
        if self.fixed_ranges:
            return [node.name for node in graph.node if node.op_type == "Conv"]
        large = {each.name for each in graph.initializer if math.prod(each.dims) >= SMALL_MATRIX}
        products = (node for node in graph.node if node.op_type in ("Gemm", "MatMul"))
        return [node.name for node in products if node.input[1] in large]

    def write(self, layers: Sequence[str]) -> None:
        """Write the graph with just these layers in int8."""
        if not layers:
            shutil.copyfile(self.source, self.target)
            return
        graph = onnx.load(self.source).graph
        # Seven-bit weights: with eight, sums saturate on x86 processors that lack VNNI.
        options = {"per_channel": True, "reduce_range": True}
        with _quiet():
            if self.fixed_ranges:
                quantization.quantize_static(
                    self.source,
                    self.target,
                    _Samples(graph.input[0].name, self.samples),
                    activation_type=quantization.QuantType.QUInt8,
                    op_types_to_quantize=["Conv", "Add", "Relu", "Clip", "MaxPool"],
                    # An image's usual extremes: the rarest would leave few levels for the rest.
                    extra_options={"CalibMovingAverage": True},
                    nodes_to_exclude=sorted({*self.layers()} - {*layers}),
                    **options,
                )
            else:
                # The quantiser first turns each Gemm into a MatMul, under this name.
                names = [*layers, *(f"{layer}_MatMul" for layer in layers)]
                quantization.quantize_dynamic(
                    self.source, self.target, nodes_to_quantize=names, **options
                )

    def error(self) -> float:
        """Give the relative error of the output, as the graph is now written."""
        exact, rough = (
            np.concatenate([run(*sample)[0].ravel() for sample in self.samples[:ERROR_SAMPLES]])
            for run in (load_graph(self.source, 1), load_graph(self.target, 1))
        )
        return float(np.linalg.norm(rough - exact) / (np.linalg.norm(exact) + 1e-12))

    def blame(self, layer: str) -> float:
        self.write([layer])
        return self.error()


def quantise(
    graphs: Sequence[Graph],
    cost: Callable[[], float],
    bound: float = MAX_COST_POINTS,
    *,
    blame: bool = True,
) -> list[str]:
    """Write the graphs, and list the layers left in float to keep the cost within the bound.

    They are those most to `blame`, or else the earliest, whose errors all later ones inherit.
    """
    layers = [(graph, layer) for graph in graphs for layer in graph.layers()]
    kept = 0
    while True:
        for graph in graphs:
            graph.write([layer for owner, layer in layers[kept:] if owner is graph])
        if kept >= len(layers) or cost() <= bound:
            return [f"{graph.target.stem}/{layer}" for graph, layer in layers[:kept]]
        if blame and not kept:
            layers.sort(key=lambda pair: -pair[0].blame(pair[1]))
        kept = 2 * kept or (1 if blame else 3)


@contextmanager
def _quiet() -> Iterator[None]:
    """The quantiser advises, on the root logger, a step that the exporter has already done."""
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)
