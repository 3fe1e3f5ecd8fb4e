"""Step two: a scheme's own layers and CNN2 learn from the frozen CNN1's maps."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from mvmpi.nets.cnn2 import Cells
from mvmpi.nets.engine import DEVICE
from mvmpi.nets.scheme import Scheme
from mvmpi.training.examples import class_draw, some_views
from mvmpi.training.features import Features
from mvmpi.training.loop import Progress, Schedule, optimise
from mvmpi.training.recipe import StepTwo

BATCH = 128
MIN_STEPS = 100
MOST_BORROWED = 3


def train_scheme(
    name: str,
    scheme: Scheme,
    features: Features,
    recipe: StepTwo,
    seed: int,
    seconds: float,
    checkpoint: Path,
) -> Progress:
    scheme.to(DEVICE)
    labels, views = features.labels, int(features.present.sum(axis=1).max())
    centred = any(isinstance(each, Cells) for each in scheme.modules())
    draw, batch = (
        class_draw(labels, evenness=0.5 if centred else 1.0),
        min(BATCH, len(labels)),
    )
    by_class, sizes = np.argsort(labels, kind="stable"), np.bincount(labels)

    def classmates(chosen: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Other images of a class stand in for other views, so that a rig can use the model."""
        kinds = labels[chosen, None]
        others = random.integers(sizes[kinds], size=(batch, random.integers(MOST_BORROWED) + 1))
        return np.c_[chosen, by_class[(sizes.cumsum() - sizes)[kinds] + others]]

    def loss_of_batch(random: np.random.Generator, _: float) -> Tensor:
        chosen = draw(random, batch)
        single = features.present.shape[1] == 1
        varying = recipe.drop_views and random.random() < (0.25 if single else 0.5)
        if varying and single:
            maps = features.values[classmates(chosen, random), 0]
        else:
            count = int(random.integers(1, views + 1)) if varying else views
            maps = features.values[
                chosen[:, None], some_views(features.present[chosen], count, random)
            ]
        truths = torch.from_numpy(labels[chosen]).to(DEVICE)
        return scheme.loss(torch.from_numpy(maps).to(DEVICE).float(), truths)

    # Adam moves every weight alike, so the wider a layer, the smaller the step it can bear.
    widths = [each.in_features for each in scheme.modules() if isinstance(each, nn.Linear)]
    rate = 2e-3 if centred else 1 / max([500, *widths])
    steps = max(MIN_STEPS, round(scheme.effort * recipe.epochs * len(labels) / batch))
    schedule = Schedule(steps, seconds, rate, seed)
    progress = optimise(f"Step two, {name}", scheme, loss_of_batch, schedule, checkpoint)
    scheme.cpu()
    return progress
