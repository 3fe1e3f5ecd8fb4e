"""From views to a model folder."""

import hashlib
import shutil
import tempfile
import time
from copy import deepcopy
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch

from mvmpi.console import note
from mvmpi.data.ring import POINTS
from mvmpi.data.splits import Earlier, divide
from mvmpi.data.views import Views
from mvmpi.errors import UserError
from mvmpi.files import sha256
from mvmpi.model import Model, scheme_name
from mvmpi.nets.cnn1 import Probed
from mvmpi.nets.scheme import Layout, Scheme
from mvmpi.nets.schemes import SCHEMES, find_scheme
from mvmpi.nets.weights import load_cnn1, save_weights
from mvmpi.parallel import keep_freed_memory
from mvmpi.results.metrics import wilson_interval
from mvmpi.training import step_one
from mvmpi.training.curves import draw_curves
from mvmpi.training.deploy import deploy_cnn1, deploy_scheme, settle_options
from mvmpi.training.examples import Examples
from mvmpi.training.export import export_cnn1
from mvmpi.training.features import Features, features_of
from mvmpi.training.loop import History
from mvmpi.training.recipe import Budget, StepOne, StepTwo
from mvmpi.training.start import starting_point
from mvmpi.training.step_two import train_scheme
from mvmpi.training.team import Team
from mvmpi.training.validation import Validation, probe_hits
from mvmpi.training.workspace import Workspace

ENOUGH = 0.9  # a frozen CNN1 is tuned when validation shows it to be below this accuracy


class Training:
    """Makes CNN1, or takes it from the model `start`; then trains schemes on it."""

    def __init__(
        self,
        views: Views,
        workspace: Workspace,
        start: StepOne | Path,
        two: StepTwo,
        budget: Budget,
        *,
        any_views: bool = False,
    ) -> None:
        keep_freed_memory()
        self._workspace, self._start, self._two, self._budget = workspace, start, two, budget
        if isinstance(start, Path):
            base = Model.load(start)
            base.check_fit_for(views, any_views=any_views)
            parts = divide(views, 0, None, [Earlier(base.training, base.classes)])
            self._network, self.model = load_cnn1(base), replace(base, folder=workspace.draft)
        else:
            parts = divide(views, start.seed, start.fold, _earlier(start))
            self._network, self.model = _new_model(views, start, workspace.draft)
        model, backbone = self.model, self.model.backbone
        model.training |= parts.stored
        self.kinds = _schemes_to_train(two.schemes, model)
        self._seed: int = model.training["seed"]
        learn, self._choose = (
            Examples(views, part, views.labels_among(model.classes, part), model.preprocessing)
            for part in (parts.learn, parts.validation)
        )
        if isinstance(start, Path):
            _check_every_class(learn, model.classes, start)
        self._learn = learn.shuffled(self._seed)  # so that a time limit leaves a fair sample
        self._histories: dict[str, History] = {}
        self._features: Features | None = None
        self._features_s = 0.0  # those of a frozen CNN1 come out of step one's time
        note(
            f"{len(learn):,} objects to learn from, {len(self._choose):,} to validate on and "
            f"{len(views.names) - len(learn) - len(self._choose):,} to test. "
            f"CNN1: {backbone.name} up to {backbone.cut}, "
            f"{model.preprocessing.size} pixels, {backbone.maps} maps of {backbone.elements}."
        )

    def run(self, team: Team) -> Model:
        if isinstance(self._start, Path):
            validation = self._copy_cnn1(Model.load(self._start))
        else:
            validation = self._make_cnn1(self._start, team)
        own = [name for name, kind in self.kinds.items() if not kind.runs_on]
        model, two, frozen = self.model, self._two, "CNN1" not in self._histories
        for name, kind in self.kinds.items():
            if kind.runs_on:
                model.schemes[name] = replace(model.schemes[kind.runs_on], protocol=kind.protocol)
            else:
                features = self._features or self._compute_features()
                torch.manual_seed(self._seed)
                scheme = kind(Layout(model.backbone, len(model.classes), two.sizes))
                seconds = self._budget.step_two_s(frozen=frozen) / len(own)
                self._histories[name] = train_scheme(
                    name, scheme, features, two, self._seed, seconds, self._checkpoint_of(name)
                ).history
                deploy_scheme(name, scheme, two.sizes, validation, self._workspace.folder)
            settle_options(name, validation)
        names = dict.fromkeys([*SCHEMES, *model.schemes])
        model.schemes = {name: model.schemes[name] for name in names if name in model.schemes}
        model.save()
        if self._histories:
            added = f"-{own[0]}" if isinstance(self._start, Path) else ""
            draw_curves(self._histories, model.folder / f"curves{added}.png")
        return self._workspace.publish()

    def assist(self, team: Team) -> None:
        """Take a share of step one, and leave the rest to the team's first process."""
        assert isinstance(self._start, StepOne)
        with tempfile.TemporaryDirectory() as folder:
            self._tune(self._start, team, Path(folder))

    def _copy_cnn1(self, base: Model) -> Validation:
        model, workspace = self.model, self._workspace
        workspace.open({"data": self._learn.views.digest, "base": base.digest})
        for name in base.files:
            shutil.copyfile(base.file(name), workspace.draft / name)
        graphs = export_cnn1(self._network.cnn1, workspace.folder), model.file("cnn1.onnx")
        exact, deployed = (features_of(each, model, self._choose, np.float32) for each in graphs)
        return Validation(model, exact, deployed)

    def _make_cnn1(self, recipe: StepOne, team: Team) -> Validation:
        self._workspace.open({"data": self._learn.views.digest, **asdict(recipe)})
        taught = recipe.from_scratch or recipe.teacher or recipe.learning_rate
        taught = taught or recipe.epochs is not None
        must_tune = taught or team.size > 1 or self.model.rendering["style"] == POINTS
        if recipe.cnn1 == "tuned" or (recipe.cnn1 == "auto" and must_tune):
            self._tune(recipe, team, self._workspace.folder)
            return self._deploy(frozen=False)[0]

        validation, frozen = self._deploy(frozen=True)
        if recipe.cnn1 == "frozen" or wilson_interval(frozen)[1] >= ENOUGH:
            note("CNN1 stays frozen, as it was pretrained.")
            return validation
        verdict = f"Frozen, CNN1 names only {frozen.mean():.0%} on validation"
        if self._features_s > self._budget.step_one_s * 3 / 4:
            note(f"{verdict}, but --minutes leaves no time to tune it.")
            return validation
        note(f"{verdict}, so it is tuned.")
        untuned, features = deepcopy(self._network), self._features
        self._tune(recipe, team, self._workspace.folder)
        validation, tuned = self._deploy(frozen=False)
        if tuned.mean() >= frozen.mean():
            return validation
        note(f"Tuned, it names {tuned.mean():.0%}, so it stays frozen after all.")
        self._network = untuned
        del self._histories["CNN1"]
        return self._deploy(frozen=True, features=features)[0]

    def _tune(self, recipe: StepOne, team: Team, folder: Path) -> None:
        model, checkpoint = self.model, folder / "cnn1.safetensors"
        teacher = step_one.load_teacher(recipe.teacher, model.classes) if recipe.teacher else None
        seconds = self._budget.step_one_s - self._features_s
        schedule = step_one.schedule_for(recipe, model, self._learn, seconds, team)
        paths = {"weights": bool(recipe.weights), "teacher": bool(recipe.teacher)}
        with team.gathered(
            {"data": self._learn.views.digest, **asdict(recipe), **paths}, checkpoint
        ):
            progress = step_one.train_cnn1(
                self._network, self._learn, self._choose, teacher, schedule, checkpoint
            )
        self._histories["CNN1"] = progress.history
        images = progress.steps * step_one.BATCH * team.size
        model.training |= {"images": images, "minutes": round(progress.seconds / 60, 1)}

    def _deploy(
        self, *, frozen: bool, features: Features | None = None
    ) -> tuple[Validation, np.ndarray]:
        """Also say which validation objects CNN1's own probe names."""
        model, network, self._features = self.model, self._network, features
        validation = deploy_cnn1(
            network, model, self._learn, self._choose, self._workspace.folder, frozen=frozen
        )
        if frozen:
            step_one.train_probe(network.probe, features or self._compute_features(), self._seed)
            save_weights(network, model.folder / "cnn1.safetensors")
            model.training |= {"images": 0, "minutes": 0.0}
        one_view, all_views = probe_hits(network.probe, validation.deployed)
        model.training["validation"]["one_view"] = float(one_view.mean())
        return validation, all_views

    def _compute_features(self) -> Features:
        seconds = self._budget.features_s(frozen="CNN1" not in self._histories)
        graph, began = self.model.folder / "cnn1.onnx", time.monotonic()
        self._features = features_of(graph, self.model, self._learn, np.float16, seconds)
        self._features_s = time.monotonic() - began
        return self._features

    def _checkpoint_of(self, name: str) -> Path:
        """Name it by all that it depends on, so that a stale one is never resumed."""
        sources = [Path(each) for each in self._two.schemes if each != name == scheme_name(each)]
        files = [sha256(path) for path in (self.model.folder / "cnn1.safetensors", *sources)]
        made_from = hashlib.sha256(repr([replace(self._two, schemes=[]), files]).encode())
        return self._workspace.folder / f"{name}-{made_from.hexdigest()[:16]}.safetensors"


def _check_every_class(learn: Examples, classes: list[str], base: Path) -> None:
    if lacking := [classes[label] for label in np.setdiff1d(range(len(classes)), learn.labels)]:
        raise UserError(
            f"{learn.views.path} has nothing to learn {len(lacking)} of the base's classes from, "
            f"such as '{lacking[0]}', so a new scheme would never name them. "
            f"Add them, or make a model of just these classes with --weights {base}."
        )


def _earlier(recipe: StepOne) -> list[Earlier]:
    folders = (each for each in (recipe.weights, recipe.teacher) if each and each.is_dir())
    return [Earlier(model.training, model.classes) for model in map(Model.load, folders)]


def _new_model(views: Views, recipe: StepOne, folder: Path) -> tuple[Probed, Model]:
    training = {"seed": recipe.seed, "data": views.digest}
    network, backbone = starting_point(recipe, views.rendering, len(views.classes))
    fit = network.cnn1.preprocessing
    return network, Model(folder, views.classes, fit, views.rendering, backbone, training)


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
