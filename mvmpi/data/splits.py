"""Which objects a model learns from, makes its choices on, and is tested on.

A model stores the objects that it kept out of its learning, so that whatever judges it, or
builds on it, keeps them out too.
"""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mvmpi.data.views import UNLABELLED, Views, evenly_spaced
from mvmpi.errors import UserError

TEST, VALIDATION = "test_objects", "validation_objects"  # in a model's `training`
TENTH = 1, 10
MARKS_CHECKED = 9


@dataclass(frozen=True)
class Earlier:
    """A model that the new one starts from, or is taught by."""

    training: Mapping[str, Any] = field(default_factory=dict)
    classes: Collection[str] = ()


@dataclass(frozen=True)
class Parts:
    learn: np.ndarray
    validation: np.ndarray
    stored: dict[str, Any]  # for the model's `training`


def use_test_split(views: Views, training: Mapping[str, Any]) -> None:
    """Give unsplit views a model's own test split, if they are what it was trained on."""
    if views.unsplit:
        _hold_out(views, _recognised(views, training.get(TEST, {})))


def divide(views: Views, seed: int, fold: tuple[int, int] | None, earlier: Earlier) -> Parts:
    """Give unsplit views a test split, and part the training objects."""
    seed = earlier.training.get("split_seed", seed)
    stored = {"split_seed": seed, TEST: earlier.training.get(TEST, {})}
    tested, chosen = (_recognised(views, earlier.training.get(n, {})) for n in (TEST, VALIDATION))
    unseen = labelled = np.flatnonzero(views.labels != UNLABELLED)
    if familiar := len(tested) or len(chosen):
        # Of the classes that the earlier model knows, it may have learned any other object.
        is_new = np.array([name not in earlier.classes for name in views.classes])
        unseen = labelled[is_new[views.labels[labelled]]]

    if fold and not views.unsplit:
        raise UserError(f"{views.path} has a split of its own. Drop --fold.")
    # A model in format 1 stores no objects, and learned all that its data did not split off.
    learned_all = TEST not in earlier.training and earlier.training.get("data") == views.digest
    asked = _share(views, labelled, f"test {seed}", fold) if fold else tested
    if (familiar or learned_all) and not np.array_equal(asked, tested):
        raise UserError(
            f"the model to start from has learned objects in that part of {views.path}. "
            "Drop --fold, or start from a model that was trained with the same one."
        )
    if views.unsplit and not learned_all:
        tested = np.union1d(tested, _share(views, unseen, f"test {seed}", fold or TENTH))
        _hold_out(views, tested)
        stored[TEST] = _marks(views, tested)

    objects = np.intersect1d(views.select("all" if views.unsplit else "train"), labelled)
    # With no test split, the data's own validation objects are what `eval` judges.
    if {"validation", "test"} <= {*views.splits}:
        validation = views.select("validation")
    else:
        drawn = _share(views, np.intersect1d(objects, unseen), seed, TENTH)
        validation = np.union1d(np.intersect1d(objects, chosen), drawn)
        stored[VALIDATION] = _marks(views, validation)
    _check_enough(views, objects, validation)
    return Parts(np.setdiff1d(objects, validation), validation, stored)


def _share(views: Views, objects: np.ndarray, seed: int | str, part: tuple[int, int]) -> np.ndarray:
    """Draw the same share of each class, by a hash of each object's name."""

    def lot(index: int) -> tuple[str, bytes]:
        digest = hashlib.sha256(f"{seed} {views.names[index]}".encode()).digest()
        return views.classes[views.labels[index]], digest

    # A class's only object stays, or the class would go unlearned.
    labels, (number, parts) = views.labels[objects], part
    lots = sorted(objects[np.bincount(labels)[labels] > 1], key=lot)
    return np.sort(lots[parts - number :: parts]).astype(int)


def _marks(views: Views, objects: np.ndarray) -> dict[str, int]:
    return {views.key(index): views.mark(index) for index in objects}


def _recognised(views: Views, marks: Mapping[str, int]) -> np.ndarray:
    """Find stored objects by name. Other data may have the same names, so check some images."""
    named = [
        index for index in range(len(views.names) if marks else 0) if views.key(index) in marks
    ]
    some = [named[place] for place in evenly_spaced(min(MARKS_CHECKED, len(named)), len(named))]
    same = sum(views.mark(index) == marks[views.key(index)] for index in some)
    return np.array(named if 2 * same > len(some) else [], int)


def _hold_out(views: Views, objects: np.ndarray) -> None:
    if len(objects):
        views.splits = np.full(len(views.names), "train", object)
        views.splits[objects] = "test"


def _check_enough(views: Views, objects: np.ndarray, validation: np.ndarray) -> None:
    if len(views.classes) == 1:
        raise UserError(
            f"{views.path} has only the class '{views.classes[0]}', and training needs two. "
            "If that is a folder which holds the classes, name that folder."
        )
    if not len(validation) or len({*views.labels[objects]}) < 2:
        raise UserError(
            f"{views.path} has too little to train on. "
            "It needs two classes, and ten training objects in classes that have several."
        )
