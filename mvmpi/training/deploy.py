"""From trained networks to the int8 graphs and options that nodes run."""

from pathlib import Path

import numpy as np
import torch

from mvmpi.console import note
from mvmpi.model import Model, SchemeEntry, Sizes
from mvmpi.nets.cnn1 import Probed
from mvmpi.nets.scheme import Scheme
from mvmpi.nets.weights import save_weights
from mvmpi.node.role import Choices
from mvmpi.node.wire import EXACT
from mvmpi.training.examples import Examples
from mvmpi.training.export import export_cnn1, export_scheme, stage_inputs
from mvmpi.training.features import features_of
from mvmpi.training.quantise import MAX_COST_POINTS, Graph, quantise
from mvmpi.training.validation import Validation, probe_hits

CALIBRATION_IMAGES = 128
MAX_FROZEN_ERROR = 0.5  # MobileNetV4 is within it and loses under a point; V3-small is not


def deploy_cnn1(
    network: Probed, model: Model, learn: Examples, choose: Examples, scratch: Path, *, frozen: bool
) -> Validation:
    note("Exporting CNN1, and checking int8 against float32.")
    save_weights(network, model.folder / "cnn1.safetensors")
    images, _ = learn.sample(CALIBRATION_IMAGES, model.training["seed"])
    samples = [(image[None],) for image in images]
    source = export_cnn1(network.cnn1, scratch)
    graph = Graph(source, model.folder / "cnn1.onnx", samples, fixed_ranges=True)
    if frozen:
        # The heads learn from the int8 maps, so those need only keep what the float ones show.
        kept = quantise([graph], graph.error, MAX_FROZEN_ERROR, blame=False)
        model.training["validation"] = {"float_layers": kept}
        features = features_of(graph.target, model, choose, np.float32)
        return Validation(model, features, features)

    features = exact = features_of(source, model, choose, np.float32)
    exact_shares = [hits.mean() for hits in probe_hits(network.probe, exact)]

    def cost() -> float:
        nonlocal features
        features = features_of(graph.target, model, choose, np.float32)
        shares = [hits.mean() for hits in probe_hits(network.probe, features)]
        return 100 * max(np.subtract(exact_shares, shares))

    # Blame quantises once for each layer, which a MobileNet has too many of.
    bound = max(MAX_COST_POINTS, 100 / len(choose))
    kept = quantise([graph], cost, bound, blame=len(graph.layers()) <= 20)
    model.training["validation"] = {"one_view_float32": exact_shares[0], "float_layers": kept}
    return Validation(model, exact, exact if len(kept) == len(graph.layers()) else features)


def add_scheme(
    name: str, scheme: Scheme, sizes: Sizes, model: Model, views: torch.Tensor, folder: Path
) -> dict[str, Path]:
    """Enter a scheme in the model, and write its float graphs to `folder`."""
    summary, descriptor = scheme.summarise(views[:, 0]), scheme(views)[1]
    described = 0 if descriptor is None else descriptor.shape[1]
    lengths = summary.shape[1], scheme.summary_bits, described
    model.schemes[name] = SchemeEntry(scheme.protocol, name, sizes, *lengths)
    return export_scheme(scheme, views, folder, name)


def deploy_scheme(
    name: str, scheme: Scheme, sizes: Sizes, validation: Validation, scratch: Path
) -> None:
    model = validation.model
    save_weights(scheme, model.folder / f"{name}.safetensors")
    objects = [torch.from_numpy(each) for each in validation.few().whole_objects()]
    samples = [stage_inputs(scheme, views) for views in objects]
    graphs = [
        Graph(
            path,
            model.folder / path.name,
            [[each.numpy() for each in sample[stage]] for sample in samples],
            fixed_ranges=False,
        )
        for stage, path in add_scheme(name, scheme, sizes, model, objects[0], scratch).items()
    ]
    exact = validation.float_points(scheme)
    kept = quantise(graphs, lambda: exact - validation.points(validation.run(Choices(name))))
    model.schemes[name].validation = {"accuracy_float32": exact / 100, "float_layers": kept}
    for graph in graphs:
        graph.source.unlink()


def settle_options(name: str, validation: Validation) -> None:
    """Choose the scheme's default wire format and thresholds, and note how it then does."""
    entry = validation.model.schemes[name]
    if entry.protocol == "poll":
        entry.thresholds = validation.thresholds(name)
    choices = Choices(name, wire=EXACT)
    outcome = validation.run(choices)
    if not entry.summary_bits and entry.protocol != "poll":
        entry.wire, outcome = validation.smallest_wire(name, outcome)
    figures = outcome.figures(validation.deployed.labels, validation.model.classes)
    del figures["classes"]
    entry.validation = entry.validation | figures
    note(f"{name}: {figures['accuracy']:.2%} on validation.")
