"""Step one: CNN1 learns to name objects from single views, through a linear probe."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from mvmpi.data.ring import POINTS
from mvmpi.errors import UserError
from mvmpi.model import Model
from mvmpi.nets.backbones import ALEXNET
from mvmpi.nets.cnn1 import Probed
from mvmpi.nets.weights import load_cnn1
from mvmpi.training.device import DEVICE, keep_depthwise_in_float32, mixed_precision
from mvmpi.training.examples import Examples, augment, class_draw, some_views
from mvmpi.training.features import Features
from mvmpi.training.loop import Progress, Schedule, optimise
from mvmpi.training.recipe import StepOne
from mvmpi.training.team import Team

BATCH = 64
EPOCHS = 8
TUNING_STEPS = 40, 300  # a pretrained CNN1 needs few, on images like those it knows
SMALL_UNTIL = 0.65  # early steps use smaller images, at little over half the cost
CHECK_IMAGES = 192
PROBE_STEPS = 300
Teacher = Callable[[Tensor], Tensor]


def load_teacher(folder: Path, classes: list[str]) -> Teacher:
    """Give the function from images to another model's class probabilities."""
    model = Model.load(folder)
    if model.classes != classes:
        raise UserError(f"the teacher {folder} has other classes than the data. Choose another.")
    network = load_cnn1(model).to(DEVICE)

    @torch.no_grad()
    def teach(images: Tensor) -> Tensor:
        pixels = images.permute(0, 3, 1, 2).float()
        pixels = functional.interpolate(pixels, model.preprocessing.size, mode="nearest-exact")
        return network(pixels.permute(0, 2, 3, 1)).softmax(dim=1)

    return teach


def schedule_for(
    recipe: StepOne, model: Model, learn: Examples, seconds: float, team: Team
) -> Schedule:
    nudging = model.rendering["style"] != POINTS and not recipe.from_scratch and not recipe.teacher
    images = learn.views.present[learn.objects].sum()
    steps = (EPOCHS if recipe.epochs is None else recipe.epochs) * images / BATCH
    if nudging and recipe.epochs is None:
        steps = np.clip(steps, *TUNING_STEPS)
    rate = recipe.learning_rate or (3e-4 if nudging or model.backbone.name == ALEXNET else 2e-3)
    return Schedule(max(1, round(steps / team.size)), seconds, rate, recipe.seed, team)


def train_cnn1(
    network: Probed,
    learn: Examples,
    choose: Examples,
    teacher: Teacher | None,
    schedule: Schedule,
    checkpoint: Path,
) -> Progress:
    network.to(DEVICE, memory_format=torch.channels_last)  # type: ignore[call-overload]
    keep_depthwise_in_float32(network)
    shared = schedule.team.averaging(network)
    draw = class_draw(learn.labels, evenness=0.5)
    size, smooth = learn.preprocessing.size, learn.views.rendering["style"] != POINTS
    small = size * 3 // 4 if size >= 64 else size
    unseen, truths = map(torch.from_numpy, choose.sample(CHECK_IMAGES, schedule.seed))

    def loss_of_batch(random: np.random.Generator, done: float) -> Tensor:
        chosen = draw(random, BATCH)
        images = torch.from_numpy(learn.one_view_each(chosen, random)).to(DEVICE)
        images = augment(images, random, small if done < SMALL_UNTIL else size, smooth=smooth)
        targets = torch.from_numpy(learn.labels[chosen]).to(DEVICE)
        with mixed_precision():
            logits = shared(images).float()
            if teacher:
                truth = functional.one_hot(targets, logits.shape[1])
                targets = 0.25 * truth + 0.75 * teacher(images).float()
        return functional.cross_entropy(logits, targets, label_smoothing=0.0 if teacher else 0.1)

    def check() -> float:
        labels = torch.cat([network(batch.to(DEVICE)).argmax(dim=1) for batch in unseen.split(32)])
        return float((labels.cpu() == truths).float().mean())

    progress = optimise("Step one, CNN1", network, loss_of_batch, schedule, checkpoint, check)
    network.cpu()
    for layer in network.modules():
        vars(layer).pop("forward", None)
    return progress


def train_probe(probe: nn.Module, features: Features, seed: int) -> None:
    """Fit only the linear classifier, to a CNN1 that stays as it is."""
    draw = class_draw(features.labels, evenness=0.5)

    def loss_of_batch(random: np.random.Generator, _: float) -> Tensor:
        chosen = draw(random, 2 * BATCH)
        views = some_views(features.present[chosen], 1, random)[:, 0]
        means = torch.from_numpy(features.values[chosen, views]).float().mean(dim=2)
        return functional.cross_entropy(probe(means), torch.from_numpy(features.labels[chosen]))

    optimise("CNN1's probe", probe, loss_of_batch, Schedule(PROBE_STEPS, np.inf, 1e-2, seed), None)
