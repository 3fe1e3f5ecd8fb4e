"""Training objects: the validation split, batches, and augmentation."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mvmpi.data.preprocessing import Preprocessing
from mvmpi.data.views import UNLABELLED, Views
from mvmpi.errors import UserError


@dataclass(frozen=True)
class Examples:
    """Some labelled objects of a views file."""

    views: Views
    objects: np.ndarray
    labels: np.ndarray
    preprocessing: Preprocessing

    def __len__(self) -> int:
        return len(self.objects)

    def shuffled(self, seed: int) -> "Examples":
        order = np.random.default_rng(seed).permutation(len(self))
        return replace(self, objects=self.objects[order], labels=self.labels[order])

    def images(self, examples: np.ndarray, views: np.ndarray) -> np.ndarray:
        """Read one view of each example."""
        pairs = zip(self.objects[examples], views, strict=True)
        return np.stack([self.preprocessing.fit(self.views.image(*pair)) for pair in pairs])

    def all_views(self, example: int) -> np.ndarray:
        return self.images(np.full(self.views.count, example), np.arange(self.views.count))


def set_aside(
    views: Views, classes: list[str], preprocessing: Preprocessing, seed: int
) -> tuple[Examples, Examples]:
    """Part the training split into nine tenths to learn from and a tenth to choose by."""
    objects = views.select("train")
    objects = objects[views.labels[objects] != UNLABELLED]
    if len(objects) < 10 or len(set(views.labels[objects])) < 2:
        raise UserError(
            f"{views.path} has too little to train on. "
            "It needs ten labelled training objects, of two classes or more."
        )

    # By name, so that the order in the file does not matter; by class, so that each gives a tenth.
    def lot(index: int) -> tuple[str, bytes]:
        digest = hashlib.sha256(f"{seed} {views.names[index]}".encode()).digest()
        return views.classes[views.labels[index]], digest

    validation = np.sort(sorted(objects, key=lot)[9::10])
    learn, choose = (
        Examples(views, part, views.labels_among(classes, part), preprocessing)
        for part in (np.setdiff1d(objects, validation), validation)
    )
    return learn, choose


def class_weights(labels: np.ndarray, evenness: float) -> np.ndarray:
    """Give chances to draw each example by: at 0 as the classes come, at 1 all classes alike."""
    weights = np.bincount(labels)[labels] ** -evenness
    return weights / weights.sum()


def augment(images: Tensor, random: np.random.Generator, size: int) -> Tensor:
    """Mirror, stretch, shear and shift each of (B, H, W, 3) images, and give them `size` pixels."""
    count = len(images)
    warp = random.uniform(-0.08, 0.08, (count, 2, 3))
    zoom = random.uniform(0.85, 1.1, count)
    warp[:, 0, 0] = zoom * random.uniform(0.88, 1.12, count) * random.choice([-1, 1], count)
    warp[:, 1, 1] = zoom * random.uniform(0.88, 1.12, count)
    pixels = images.permute(0, 3, 1, 2).float()
    theta = torch.from_numpy(warp).to(pixels)
    grid = functional.affine_grid(theta, [count, 3, size, size], align_corners=False)
    # Interpolating would blur edges that are sharp in every image a node sees.
    warped = functional.grid_sample(pixels, grid, "nearest", "border", align_corners=False)
    return warped.permute(0, 2, 3, 1).to(torch.uint8).contiguous()
