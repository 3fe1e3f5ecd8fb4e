"""Step two: a scheme's own layers and CNN2 learn from the frozen CNN1's maps."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from mvmpi.nets.engine import DEVICE
from mvmpi.nets.scheme import Scheme
from mvmpi.training.examples import class_weights
from mvmpi.training.loop import Schedule, optimise
from mvmpi.training.recipe import StepTwo

BATCH = 128
MIN_STEPS = 100


def train_scheme(
    name: str,
    scheme: Scheme,
    maps: np.ndarray,
    labels: np.ndarray,
    recipe: StepTwo,
    seed: int,
    seconds: float,
    checkpoint: Path,
) -> None:
    scheme.to(DEVICE)
    chances = class_weights(labels, evenness=1.0)
    views = maps.shape[1]

    def loss_of_batch(random: np.random.Generator, _: float) -> Tensor:
        chosen = random.choice(len(labels), BATCH, p=chances)
        dropping = recipe.drop_views and random.random() < 0.5
        count = random.integers(1, views + 1) if dropping else views
        present = random.random((BATCH, views)).argsort(axis=1)[:, :count]
        batch = torch.from_numpy(maps[chosen[:, None], present]).to(DEVICE).float()
        return scheme.loss(batch, torch.from_numpy(labels[chosen]).to(DEVICE))

    # Adam moves every weight alike, so the wider a layer, the smaller the step it can bear.
    widths = [each.in_features for each in scheme.modules() if isinstance(each, nn.Linear)]
    rate = 1 / max([500, *widths])
    steps = max(MIN_STEPS, round(recipe.epochs * len(labels) / BATCH))
    schedule = Schedule(steps, seconds, rate, seed)
    optimise(f"Step two, {name}", scheme, loss_of_batch, schedule, checkpoint)
    scheme.cpu()
