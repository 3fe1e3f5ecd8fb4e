import numpy as np
import torch
from torch import nn

from mvmpi.node.engines import load_graph
from mvmpi.training.export import export
from mvmpi.training.quantise import Graph, quantise
from mvmpi.training.validation import _stopping_curve


def test_the_layer_to_blame_stays_float(tmp_path):
    torch.manual_seed(0)
    network = nn.Sequential(*(each for _ in range(3) for each in (nn.Linear(256, 256), nn.ReLU())))
    with torch.no_grad():
        # A huge weight on a dead input leaves the middle layer's others no levels.
        network[0].bias[0], network[2].weight[:, 0] = -100, 50
    samples = [[np.random.default_rng(n).normal(size=(1, 256)).astype("f")] for n in range(8)]
    graph = Graph(tmp_path / "float.onnx", tmp_path / "int8.onnx", samples, fixed_ranges=False)
    export(network, {"forward": (torch.zeros(1, 256),)}, {"forward": graph.source})
    exact = load_graph(graph.source, 1)(*samples[0])[0]

    def cost():
        rough = load_graph(graph.target, 1)(*samples[0])[0]
        return 5 * np.linalg.norm(rough - exact) / np.linalg.norm(exact)

    assert quantise([graph], cost) == [f"int8/{graph.layers()[1]}"]
    assert 0 < cost() <= 0.5
    assert graph.target.stat().st_size < 0.6 * graph.source.stat().st_size


def test_the_stopping_curve_by_hand():
    confidences = np.array([[0.9, 1], [0.6, 1], [0.3, 1], [0.3, 1]])
    right = np.array([[1, 1], [0, 1], [0, 1], [0, 0]], bool)
    curve = _stopping_curve(confidences, right, np.array([[1, 5]] * 4), least_loss=1)
    by_views = {row["views"]: row["loss"] for row in curve}
    assert by_views == {1: 50, 3: 25, 4: 1}
