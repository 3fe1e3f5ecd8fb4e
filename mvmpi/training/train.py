"""From a views file to a model folder."""

import hashlib
import shutil
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from mvmpi.console import note
from mvmpi.data.views import Views
from mvmpi.errors import UserError
from mvmpi.files import sha256
from mvmpi.model import Model, SchemeEntry, scheme_name
from mvmpi.nets.cnn1 import Probed
from mvmpi.nets.scheme import Layout, Scheme
from mvmpi.nets.schemes import SCHEMES, find_scheme
from mvmpi.nets.weights import load_cnn1, save_weights
from mvmpi.node.role import Choices
from mvmpi.node.wire import EXACT
from mvmpi.training.device import keep_freed_memory
from mvmpi.training.examples import Examples, set_aside
from mvmpi.training.export import export, export_scheme, stage_inputs
from mvmpi.training.features import deployed_maps, float_maps
from mvmpi.training.quantise import Graph, quantise
from mvmpi.training.recipe import Budget, StepOne, StepTwo
from mvmpi.training.step_one import load_teacher, starting_point, train_cnn1
from mvmpi.training.step_two import train_scheme
from mvmpi.training.validation import Validation, probe_points
from mvmpi.training.workspace import Workspace

CALIBRATION_IMAGES = 256


def train(
    data: Path, workspace: Workspace, one: StepOne | Path, two: StepTwo, budget: Budget
) -> Model:
    """Train both steps; or, when `one` is a model, add schemes on its CNN1."""
    views = Views(data)
    keep_freed_memory()
    if isinstance(one, Path):
        base = Model.load(one)
        base.check_rendering(views)
        network, model = load_cnn1(base), replace(base, folder=workspace.draft)
    else:
        network, backbone = starting_point(one, views, len(views.classes))
        recipe = {"seed": one.seed, "split_seed": _split_seed(one), "data": views.digest}
        fit = network.cnn1.preprocessing
        model = Model(workspace.draft, views.classes, fit, views.rendering, backbone, recipe)
    kinds = _schemes_to_train(two.schemes, model)
    seed = model.training["seed"]
    learn, choose = set_aside(
        views, model.classes, model.preprocessing, model.training["split_seed"]
    )
    note(
        f"{len(learn):,} objects to learn from and {len(choose):,} to validate on, "
        f"{views.count} views each. CNN1: {model.backbone.name} up to {model.backbone.cut}, "
        f"{model.backbone.maps} maps of {model.backbone.elements}."
    )

    if isinstance(one, Path):
        workspace.open({"data": views.digest, "base": base.digest})
        for name in base.files:
            shutil.copyfile(base.file(name), workspace.draft / name)
        exact_maps = float_maps(network.cnn1, choose)
        maps = deployed_maps(model.file("cnn1.onnx"), model.backbone, choose)
        validation = Validation(model, choose.labels, exact_maps, maps)
    else:
        teacher = load_teacher(one.teacher, model.classes) if one.teacher else None
        workspace.open({"data": views.digest, **asdict(one)})
        checkpoint = workspace.folder / "cnn1.safetensors"
        model.training |= train_cnn1(network, learn, teacher, one, budget.step_one_s, checkpoint)
        validation = _deploy_cnn1(network, model, learn, choose, workspace)

    if own := [name for name, kind in kinds.items() if not kind.runs_on]:
        learn = learn.shuffled(seed)  # so that a time limit leaves a fair sample
        maps = deployed_maps(
            model.folder / "cnn1.onnx",
            model.backbone,
            learn,
            cache=workspace.folder / "maps",
            seconds=budget.features_s,
        )
    for name, kind in kinds.items():
        if kind.runs_on:
            model.schemes[name] = replace(model.schemes[kind.runs_on], protocol=kind.protocol)
        else:
            torch.manual_seed(seed)
            scheme = kind(Layout(model.backbone, len(model.classes), two.sizes))
            checkpoint = workspace.folder / f"{name}-{_made_from(name, two, model)}.safetensors"
            labels, seconds = learn.labels[: len(maps)], budget.step_two_s / len(own)
            train_scheme(name, scheme, maps, labels, two, seed, seconds, checkpoint)
            _deploy_scheme(name, scheme, two, validation, workspace)
        _settle_options(name, validation)
    model.schemes = {n: model.schemes[n] for n in [*SCHEMES, *model.schemes] if n in model.schemes}
    model.save()
    return workspace.publish()


def _split_seed(one: StepOne) -> int:
    """Set aside what a starting model or teacher did, or validation would be on what it learned."""
    models = [folder for folder in (one.weights, one.teacher) if folder and folder.is_dir()]
    return Model.load(models[0]).training["split_seed"] if models else one.seed


def _made_from(name: str, two: StepTwo, model: Model) -> str:
    """Hash all that a scheme's checkpoint depends on, so that a stale one is never resumed."""
    sources = [Path(each) for each in two.schemes if each != name == scheme_name(each)]
    files = [sha256(path) for path in (model.folder / "cnn1.safetensors", *sources)]
    return hashlib.sha256(repr([replace(two, schemes=[]), files]).encode()).hexdigest()[:16]


def _schemes_to_train(asked: list[str], model: Model) -> dict[str, type[Scheme]]:
    """Put first what others run on, and renew whatever runs on a scheme that is trained again."""
    names = asked or [name for name in SCHEMES if name not in model.schemes]
    kinds = {scheme_name(name): find_scheme(name) for name in names}
    if not kinds:
        raise UserError("the base model has every scheme. Name one with --scheme to train it anew.")
    if "cnn1" in kinds:
        raise UserError("a scheme cannot be called cnn1. Rename its file.")
    for kind in list(kinds.values()):
        if kind.runs_on and kind.runs_on not in model.schemes:
            kinds.setdefault(kind.runs_on, find_scheme(kind.runs_on))
    for name, entry in model.schemes.items():
        if entry.network in kinds and name in SCHEMES:
            kinds.setdefault(name, SCHEMES[name])
    return dict(sorted(kinds.items(), key=lambda pair: bool(pair[1].runs_on)))


def _deploy_cnn1(
    network: Probed, model: Model, learn: Examples, choose: Examples, workspace: Workspace
) -> Validation:
    note("Exporting CNN1, and checking int8 against float32.")
    save_weights(network, model.folder / "cnn1.safetensors")
    random = np.random.default_rng(model.training["seed"])
    chosen = random.integers([len(learn), learn.views.count], size=(CALIBRATION_IMAGES, 2))
    images = learn.images(*chosen.T)
    graph = Graph(
        workspace.folder / "cnn1.onnx",
        model.folder / "cnn1.onnx",
        [(image[None],) for image in images],
        fixed_ranges=True,
    )
    exact_maps = float_maps(network.cnn1, choose)
    export(network.cnn1, "forward", (torch.from_numpy(images[:1]),), graph.source)
    points = partial(probe_points, network.probe, labels=choose.labels)
    exact, maps = points(exact_maps), exact_maps

    def cost() -> float:
        nonlocal maps
        maps = deployed_maps(graph.target, model.backbone, choose)
        return max(np.subtract(exact, points(maps)))

    kept = quantise([graph], cost)
    if len(kept) == len(graph.layers()):
        maps = exact_maps
    model.training["validation"] = {
        "one_view_float32": exact[0] / 100,
        "one_view": points(maps)[0] / 100,
        "float_layers": kept,
    }
    return Validation(model, choose.labels, exact_maps, maps)


def _deploy_scheme(
    name: str, scheme: Scheme, two: StepTwo, validation: Validation, workspace: Workspace
) -> None:
    model = validation.model
    save_weights(scheme, model.folder / f"{name}.safetensors")
    objects = torch.from_numpy(validation.maps[:16]).split(1)
    samples = [stage_inputs(scheme, views) for views in objects]
    graphs = [
        Graph(
            path,
            model.folder / path.name,
            [[each.numpy() for each in sample[stage]] for sample in samples],
            fixed_ranges=False,
        )
        for stage, path in export_scheme(scheme, objects[0], workspace.folder, name).items()
    ]
    summary, descriptor = scheme.summarise(objects[0][:, 0]), scheme(objects[0])[1]
    lengths = (
        summary.shape[1],
        scheme.summary_bits,
        0 if descriptor is None else descriptor.shape[1],
    )
    model.schemes[name] = entry = SchemeEntry(scheme.protocol, name, two.sizes, *lengths)
    exact = validation.float_points(scheme)

    def cost() -> float:
        return exact - validation.points(validation.trial(Choices(name)).run(validation.maps))

    entry.validation = {"accuracy_float32": exact / 100, "float_layers": quantise(graphs, cost)}
    for graph in graphs:
        graph.source.unlink()


def _settle_options(name: str, validation: Validation) -> None:
    """Choose the scheme's default wire format and thresholds, and note how it then does."""
    entry = validation.model.schemes[name]
    if entry.protocol == "poll":
        entry.thresholds = validation.thresholds(name)
    choices = Choices(name, wire=EXACT)
    outcome = validation.trial(choices).run(validation.maps)
    if not entry.summary_bits and entry.protocol != "poll":
        entry.wire, outcome = validation.smallest_wire(name, outcome)
    figures = outcome.figures(validation.labels, validation.model.classes)
    del figures["classes"]
    entry.validation = entry.validation | figures
    note(f"{name}: {figures['accuracy']:.2%} on validation.")
