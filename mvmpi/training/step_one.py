"""Step one: CNN1 learns to name objects from single views, through a linear probe."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mvmpi.data.views import Views
from mvmpi.errors import UserError
from mvmpi.model import Backbone, Model
from mvmpi.nets.backbones import (
    ALEXNET,
    ALEXNET_SIZE,
    default_cut,
    from_file,
    from_hub,
    preprocessing_for,
    untrained,
)
from mvmpi.nets.cnn1 import Cnn1, Probed
from mvmpi.nets.weights import load_cnn1
from mvmpi.training.device import DEVICE, keep_depthwise_in_float32, mixed_precision
from mvmpi.training.examples import Examples, augment, class_weights
from mvmpi.training.loop import Schedule, optimise
from mvmpi.training.recipe import StepOne

BATCH = 64
SMALL_UNTIL = 0.65  # early steps use smaller images, at little over half the cost
Teacher = Callable[[Tensor], Tensor]


def starting_point(recipe: StepOne, views: Views, classes: int) -> tuple[Probed, Backbone]:
    """Build CNN1 with the weights that the recipe starts from."""
    torch.manual_seed(recipe.seed)
    if recipe.weights and recipe.weights.is_dir():
        model = Model.load(recipe.weights)
        cnn1, backbone = load_cnn1(model).cnn1, model.backbone
        if not recipe.cut:
            return Probed(cnn1, backbone.maps, classes), backbone
        # Layers past the model's own cut start from the hub's weights.
        recut = replace(recipe, backbone=backbone.name, size=cnn1.preprocessing.size, weights=None)
        probed, backbone = starting_point(recut, views, classes)
        probed.cnn1.load_state_dict(cnn1.state_dict(), strict=False)
        return probed, backbone
    if recipe.weights:
        network = from_file(recipe.backbone, recipe.weights)
    else:
        network = (untrained if recipe.from_scratch else from_hub)(recipe.backbone)
    size = recipe.size or (ALEXNET_SIZE if recipe.backbone == ALEXNET else views.size)
    cut = recipe.cut or default_cut(network, size)
    cnn1 = Cnn1(network, cut, preprocessing_for(network, size)).eval()
    try:
        _, maps, elements = cnn1(torch.zeros(1, size, size, 3, dtype=torch.uint8)).shape
    except (AssertionError, IndexError, RuntimeError) as error:
        raise UserError(
            f"{recipe.backbone} cut at {cut} gives no feature maps for {size} pixels ({error}). "
            "Give another --cut or --size."
        ) from error
    return Probed(cnn1, maps, classes), Backbone(recipe.backbone, cut, maps, elements)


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


def train_cnn1(
    network: Probed,
    examples: Examples,
    teacher: Teacher | None,
    recipe: StepOne,
    seconds: float,
    checkpoint: Path,
) -> dict[str, float]:
    """Train in place, and say how much training there was."""
    network.to(DEVICE, memory_format=torch.channels_last)  # type: ignore[call-overload]
    keep_depthwise_in_float32(network)
    chances = class_weights(examples.labels, evenness=0.5)
    views, size = examples.views.count, examples.preprocessing.size
    small = size * 3 // 4 if size >= 64 else size

    def loss_of_batch(random: np.random.Generator, done: float) -> Tensor:
        chosen = random.choice(len(examples), BATCH, p=chances)
        images = torch.from_numpy(examples.images(chosen, random.integers(views, size=BATCH)))
        images = augment(images.to(DEVICE), random, small if done < SMALL_UNTIL else size)
        targets = torch.from_numpy(examples.labels[chosen]).to(DEVICE)
        with mixed_precision():
            logits = network(images).float()
            if teacher:
                truth = functional.one_hot(targets, logits.shape[1])
                targets = 0.25 * truth + 0.75 * teacher(images).float()
        return functional.cross_entropy(logits, targets, label_smoothing=0.0 if teacher else 0.1)

    steps = max(1, round(recipe.epochs * len(examples) * views / BATCH))
    schedule = Schedule(steps, seconds, recipe.learning_rate, recipe.seed)
    steps, spent = optimise("Step one, CNN1", network, loss_of_batch, schedule, checkpoint)
    network.cpu()
    for layer in network.modules():
        vars(layer).pop("forward", None)
    return {"images": steps * BATCH, "minutes": round(spent / 60, 1)}
