"""The views file: every view of every object, one HDF5 chunk for each image."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from mvmpi.errors import UserError
from mvmpi.files import whole
from mvmpi.formats import VIEWS

UNLABELLED = -1


@dataclass(frozen=True)
class Catalogue:
    """What is known of each object besides its images."""

    classes: list[str]
    names: list[str]
    labels: np.ndarray
    splits: list[str]


def write_views(
    path: Path, catalogue: Catalogue, images: Iterable[np.ndarray], rendering: dict[str, Any]
) -> None:
    """Write one (views, height, width, 3) array of bytes for each object of the catalogue."""
    texts = {"classes": catalogue.classes, "names": catalogue.names, "splits": catalogue.splits}
    digest = hashlib.sha256(json.dumps([texts, catalogue.labels.tolist()]).encode())
    with whole(path) as draft, h5py.File(draft, "w") as file:
        for name, values in texts.items():
            file.create_dataset(name, data=values, dtype=h5py.string_dtype())
        file["labels"] = catalogue.labels.astype(np.int32)
        for index, views in enumerate(images):
            if index == 0:
                stored = file.create_dataset(
                    "images",
                    shape=(len(catalogue.names), *views.shape),
                    dtype=np.uint8,
                    chunks=(1, 1, *views.shape[1:]),
                    compression="lzf",
                    fletcher32=True,
                )
            stored[index] = views
            digest.update(views.tobytes())
        file.attrs.update(VIEWS.stamp, rendering=json.dumps(rendering), digest=digest.hexdigest())


class Views:
    """An open views file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # Each image is read once, so a chunk cache would only take memory.
        self._file = file = VIEWS.open(path, partial(h5py.File, rdcc_nbytes=0))
        try:
            self._images = file["images"]
            self.classes: list[str] = file["classes"].asstr()[:].tolist()
            self.names: list[str] = file["names"].asstr()[:].tolist()
            self.splits: np.ndarray = file["splits"].asstr()[:]
            self.labels: np.ndarray = file["labels"][:]
            self.rendering: dict[str, Any] = json.loads(file.attrs["rendering"])
            self.digest: str = file.attrs["digest"]
        except (KeyError, OSError, RuntimeError, ValueError) as error:
            raise self._damaged(str(error)) from error
        self.count: int = self._images.shape[1]
        self.size: int = self._images.shape[2]

    def select(self, split: str | None) -> np.ndarray:
        """List the objects of a split; by default the test split, or all if there is none."""
        if split is None:
            split = "test" if "test" in self.splits else "all"
        chosen = np.flatnonzero((self.splits == split) | (split == "all"))
        if not len(chosen):
            known = ", ".join(sorted(set(self.splits)))
            raise UserError(f"{self.path} has no split '{split}'. It has: {known}.")
        return chosen

    def labels_among(self, classes: Sequence[str], objects: np.ndarray) -> np.ndarray:
        """Give the objects' labels as places in a model's classes, matched by name."""
        place = {name: index for index, name in enumerate(classes)}
        labels = self.labels[objects]
        used = {self.classes[label] for label in np.unique(labels) if label != UNLABELLED}
        if unknown := sorted(used - place.keys()):
            raise UserError(
                f"{self.path} has classes that the model lacks: {', '.join(unknown[:5])}. "
                "Use a model that was trained on them."
            )
        # UNLABELLED indexes the last entry.
        return np.array([*(place.get(name, 0) for name in self.classes), UNLABELLED])[labels]

    def image(self, index: int, view: int) -> np.ndarray:
        try:
            return self._images[index, view]
        except OSError as error:
            raise self._damaged(f"view {view} of {self.names[index]}: {error}") from error

    def _damaged(self, detail: str) -> UserError:
        return UserError(f"{self.path} is damaged ({detail}). Copy or render it again.")


def evenly_spaced(wanted: int, views: int) -> list[int]:
    return [index * views // wanted for index in range(wanted)]
