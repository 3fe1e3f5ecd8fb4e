"""Which objects a model learns from, makes its choices on, and is tested on.

For each set of data that a model has met, it stores the objects that it kept out of its learning.
So whatever judges it, or builds on it, keeps them out too.
"""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mvmpi.data.views import UNLABELLED, UNSPLIT, Views, evenly_spaced
from mvmpi.errors import UserError

TEST, VALIDATION = "test_objects", "validation_objects"  # in a model's `training`
TENTH = 1, 10
MARKS_CHECKED = 9

Marks = Mapping[str, int]  # of objects, by their keys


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
        _hold_out(views, _kept_out(views, training, TEST))


def has_test_names(views: Views, training: Mapping[str, Any]) -> bool:
    return any(_named(views, marks, TEST) for marks in training.get(TEST, ()))


def divide(
    views: Views, seed: int, fold: tuple[int, int] | None, starts: Sequence[Earlier] = ()
) -> Parts:
    """Give unsplit views a test split, and part the training objects."""
    earlier, tested, chosen = _one_that_knows(views, starts)
    seed = earlier.training.get("split_seed", seed)
    of_other_data = {
        kind: [each for each in earlier.training.get(kind, ()) if not _found(views, each, kind)]
        for kind in (TEST, VALIDATION)
    }
    unseen = labelled = np.flatnonzero(views.labels != UNLABELLED)
    if familiar := len(tested) or len(chosen):
        # Of the classes that the earlier model knows, it may have learned any other object.
        is_new = np.array([name not in earlier.classes for name in views.classes])
        unseen = labelled[is_new[views.labels[labelled]]]

    if views.unsplit:
        if not (fold and familiar):
            tested = np.union1d(tested, _share(views, unseen, f"test {seed}", fold or TENTH))
        elif not np.array_equal(tested, _share(views, labelled, f"test {seed}", fold)):
            raise _other_split(views)
        _hold_out(views, tested)
    elif fold:
        raise UserError(f"{views.path} has a split of its own. Drop --fold.")
    elif (views.splits[tested] == "train").any():
        raise _other_split(views)

    objects = np.intersect1d(views.select("all" if views.unsplit else "train"), labelled)
    # With no test split, the data's own validation objects are what `eval` judges.
    if {"validation", "test"} <= {*views.splits}:
        validation, objects = views.select("validation"), np.setdiff1d(objects, chosen)
    else:
        drawn = _share(views, np.intersect1d(objects, unseen), seed, TENTH)
        validation = chosen = np.union1d(np.intersect1d(objects, chosen), drawn)
    _check_enough(views, objects, validation)
    stored: dict[str, Any] = {"split_seed": seed}
    for kind, kept in (TEST, tested), (VALIDATION, chosen):
        marks = {views.key(index): views.mark(index) for index in kept}
        stored[kind] = of_other_data[kind] + [marks] * bool(marks)
    return Parts(np.setdiff1d(objects, validation), validation, stored)


def _one_that_knows(
    views: Views, starts: Sequence[Earlier]
) -> tuple[Earlier, np.ndarray, np.ndarray]:
    """Give the model whose split holds, with the test and validation objects that it has here."""
    found = [
        (each, _kept_out(views, each.training, TEST), _kept_out(views, each.training, VALIDATION))
        for each in starts or [Earlier()]
    ]
    knowing = [each for each in found if len(each[1]) or len(each[2])]
    if len({(tested.tobytes(), chosen.tobytes()) for _, tested, chosen in knowing}) > 1:
        raise _other_split(views)
    return (knowing or found)[0]


def _other_split(views: Views) -> UserError:
    return UserError(
        f"the model to start or learn from split {views.path}'s objects another way, so it has "
        "learned some that this run would test on. Use the same --fold or split, or another model."
    )


def _share(views: Views, objects: np.ndarray, seed: int | str, part: tuple[int, int]) -> np.ndarray:
    """Draw the same share of each class, by a hash of each object's name."""

    def lot(index: int) -> tuple[str, bytes]:
        digest = hashlib.sha256(f"{seed} {views.names[index]}".encode()).digest()
        return views.classes[views.labels[index]], digest

    number, parts = part
    lots, every = np.array(sorted(objects, key=lot), int), slice(parts - number, None, parts)
    # A class's only object stays, or the class would go unlearned. It keeps its place in the draw
    # where it can, since a model in format 1 stores only the seed that it drew with.
    spare = np.bincount(views.labels[lots])[views.labels[lots]] > 1
    return np.sort(lots[every][spare[every]] if spare[every].any() else lots[spare][every])


def _kept_out(views: Views, training: Mapping[str, Any], kind: str) -> np.ndarray:
    found = {index for marks in training.get(kind, ()) for index in _found(views, marks, kind)}
    return np.array(sorted(found), int)


def _found(views: Views, marks: Marks, kind: str) -> list[int]:
    """Other data may have the same names, so check some of the images too."""
    named = _named(views, marks, kind)
    some = [named[place] for place in evenly_spaced(min(MARKS_CHECKED, len(named)), len(named))]
    same = sum(views.mark(index) == marks[views.key(index)] for index in some)
    return named if 2 * same > len(some) else []


def _named(views: Views, marks: Marks, kind: str) -> list[int]:
    # Each of the data's own splits may use the same names, and validation is drawn from training.
    among = np.flatnonzero((kind == TEST) | np.isin(views.splits, ["train", UNSPLIT]))
    return [index for index in among.tolist() if views.key(index) in marks]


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
