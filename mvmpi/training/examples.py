"""Training objects, drawn in batches and warped."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mvmpi.data.preprocessing import Preprocessing
from mvmpi.data.views import Views
from mvmpi.parallel import on_all_cores


@dataclass(frozen=True)
class Examples:
    """Some labelled objects."""

    views: Views
    objects: np.ndarray
    labels: np.ndarray
    preprocessing: Preprocessing

    def __len__(self) -> int:
        return len(self.objects)

    def shuffled(self, seed: int) -> "Examples":
        order = np.random.default_rng(seed).permutation(len(self))
        return replace(self, objects=self.objects[order], labels=self.labels[order])

    def one_view_each(self, examples: np.ndarray, random: np.random.Generator) -> np.ndarray:
        objects = self.objects[examples]
        views = some_views(self.views.present[objects], 1, random)[:, 0]
        pairs = zip(objects, views, strict=True)
        images = on_all_cores(lambda pair: self.views.read(*pair, self.preprocessing), pairs)
        return np.stack(list(images))

    def sample(self, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Give images of as many different objects as can be, and their labels."""
        random = np.random.default_rng(seed)
        count = min(count, len(self) * len(self.views.seen))
        chosen = np.resize(random.permutation(len(self)), count)
        return self.one_view_each(chosen, random), self.labels[chosen]


def some_views(present: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Draw `count` of each object's views. One that has fewer repeats some."""
    order = (random.random(present.shape) - present).argsort(axis=1)
    return np.take_along_axis(order, np.arange(count) % present.sum(axis=1)[:, None], axis=1)


def class_draw(
    labels: np.ndarray, evenness: float
) -> Callable[[np.random.Generator, int], np.ndarray]:
    """Give a way to draw examples: at evenness 0 as the classes come, at 1 all classes alike."""
    # Summed once, since `choice` would go through all the examples at every step.
    ends = np.cumsum(np.bincount(labels)[labels] ** -evenness)
    return lambda random, count: ends.searchsorted(ends[-1] * random.random(count))


def augment(images: Tensor, random: np.random.Generator, size: int, *, smooth: bool) -> Tensor:
    """Mirror, stretch, shear and shift each of (B, H, W, 3) images, and give them `size` pixels."""
    count = len(images)
    warp = random.uniform(-0.08, 0.08, (count, 2, 3))
    zoom = random.uniform(0.85, 1.1, count)
    warp[:, 0, 0] = zoom * random.uniform(0.88, 1.12, count) * random.choice([-1, 1], count)
    warp[:, 1, 1] = zoom * random.uniform(0.88, 1.12, count)
    pixels = images.permute(0, 3, 1, 2).float()
    theta = torch.from_numpy(warp).to(pixels)
    grid = functional.affine_grid(theta, [count, 3, size, size], align_corners=False)
    # Interpolating drawn points would blur edges that are sharp in every image a node sees.
    mode = "bilinear" if smooth else "nearest"
    warped = functional.grid_sample(pixels, grid, mode, "border", align_corners=False)
    return warped.permute(0, 2, 3, 1).to(torch.uint8).contiguous()
