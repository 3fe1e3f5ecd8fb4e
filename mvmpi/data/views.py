"""Recorded views, wherever they are kept: objects, each seen from several places."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mvmpi.console import counted
from mvmpi.data.preprocessing import Preprocessing
from mvmpi.errors import UserError

UNLABELLED = -1
UNSPLIT = "other"
IMAGES = "images"  # the `style` of views that mvmpi did not draw
MAX_VIEWS = 256
MAX_CLASSES = 10_000


@dataclass(frozen=True)
class Catalogue:
    """What is known of each object besides its images."""

    classes: list[str]
    names: list[str]
    labels: np.ndarray
    splits: list[str]


class Views:
    """`present[object, view]` says whether there is such an image."""

    rendering: dict[str, Any]
    digest: str
    reading = ""  # how a layout that could be read in several ways was read

    def __init__(self, path: Path, catalogue: Catalogue, present: np.ndarray) -> None:
        self.path, self.present = path, present
        self.classes, self.names, self.labels = catalogue.classes, catalogue.names, catalogue.labels
        self.splits, self._own_splits = np.array(catalogue.splits, object), catalogue.splits
        self.count: int = present.shape[1]
        self.seen = list(range(self.count))  # the views that any object has

    def read(self, index: int, view: int, preprocessing: Preprocessing) -> np.ndarray:
        """Give an image that is present, as CNN1's input."""
        raise NotImplementedError

    def describe(self) -> str:
        some = ", ".join(self.classes[:3]) + ", ..." * (len(self.classes) > 3)
        kinds = f"{counted(len(self.classes), 'class')} ({some})" if self.classes else "no labels"
        each = f"{counted(len(self.seen), 'view')} of each"
        if missing := len(self.names) * len(self.seen) - np.count_nonzero(self.present):
            each += f", of which {missing:,} are missing"
        splits = ", ".join(f"{count:,} {name}" for name, count in Counter(self.splits).items())
        return (
            f"Found {counted(len(self.names), 'object')} in {self.path}: "
            f"{kinds}; {each}; {'no split' if self.unsplit else splits}. {self.reading}"
        ).rstrip()

    @property
    def unsplit(self) -> bool:
        return bool((self.splits == UNSPLIT).all())

    def key(self, index: int) -> str:
        """Name an object in a way that does not change as other objects come and go."""
        label = self.labels[index]
        kind = "" if label == UNLABELLED else self.classes[label]
        # Where two objects share a name, every name begins with its class and split.
        name = self.names[index].removeprefix(f"{kind}/")
        return f"{kind}/{name.removeprefix(f'{self._own_splits[index]}/')}"

    def mark(self, index: int) -> int:
        """Hash an object's first image, to tell it from another object of the same name."""
        raise NotImplementedError

    def select(self, split: str | None) -> np.ndarray:
        """List the objects of a split; by default the test split, else validation, else all."""
        usual = next((name for name in ("test", "validation") if name in self.splits), "all")
        split = "validation" if split == "val" else split or usual
        chosen = np.flatnonzero((self.splits == split) | (split == "all"))
        if not len(chosen):
            known = "none" if self.unsplit else ", ".join(sorted(set(self.splits)))
            raise UserError(f"{self.path} has no split '{split}'. It has: {known}.")
        return chosen

    def for_ranks(self, ranks: int) -> list[int]:
        """Space ranks evenly over the views. One gets a view that no object has only if it must."""
        if ranks > self.count:
            raise UserError(
                f"there are {ranks} ranks, but {self.path} has {len(self.seen)} views of each "
                f"object. Start at most {len(self.seen)} ranks, or give more views."
            )
        unseen = [view for view in range(self.count) if view not in self.seen]
        views = sorted(self.seen + unseen[: max(0, ranks - len(self.seen))])
        return [views[place] for place in evenly_spaced(ranks, len(views))]

    def labels_among(self, classes: Sequence[str], objects: np.ndarray) -> np.ndarray:
        """Give the objects' labels as places in a model's classes, matched by name."""
        place = {name: index for index, name in enumerate(classes)}
        labels = self.labels[objects]
        used = {self.classes[label] for label in {*labels.tolist()} if label != UNLABELLED}
        if unknown := sorted(used - place.keys()):
            ask = self.reading and "folder is taken" not in self.reading
            other = ", or --layout folder if those folders are objects" if ask else ""
            raise UserError(
                f"{self.path} has classes that the model lacks: {', '.join(unknown[:5])}. "
                f"Use a model that was trained on them{other}."
            )
        # UNLABELLED indexes the last entry.
        return np.array([*(place.get(name, 0) for name in self.classes), UNLABELLED])[labels]


def evenly_spaced(wanted: int, views: int) -> list[int]:
    return [index * views // wanted for index in range(wanted)]
