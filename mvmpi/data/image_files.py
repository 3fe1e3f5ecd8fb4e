"""Views that are image files, each known by its object and its view's name."""

import hashlib
import json
import math
import os
import re
import zlib
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mvmpi.data.preprocessing import Preprocessing, decode
from mvmpi.data.views import IMAGES, MAX_CLASSES, MAX_VIEWS, UNLABELLED, UNSPLIT, Catalogue, Views
from mvmpi.errors import UserError


class Subject(NamedTuple):
    kind: str  # its class, or nothing
    name: str
    split: str = UNSPLIT


class Shot(NamedTuple):
    subject: Subject
    view: str
    path: str


class ImageFiles(Views):
    """`subjects` and `views` add those that only other hosts have images of."""

    def __init__(
        self,
        path: Path,
        shots: Sequence[Shot],
        reading: str = "",
        subjects: Iterable[Subject] = (),
        views: Iterable[str] = (),
    ) -> None:
        self.reading = reading
        known = sorted({shot.subject for shot in shots} | {*subjects}, key=_subject_order)
        row_of = {subject: row for row, subject in enumerate(known)}
        column_of = view_numbers({shot.view for shot in shots} | {*views})
        count = max(column_of.values()) + 1
        if count > MAX_VIEWS:
            raise UserError(
                f"{path} has {count:,} different views, and the limit is {MAX_VIEWS}. "
                "If each image is an object of its own, give --layout image."
            )
        self._paths = np.full((len(known), count), None)
        for shot in shots:
            place = row_of[shot.subject], column_of[shot.view]
            if self._paths[place]:
                raise UserError(
                    f"{self._paths[place]} and {shot.path} are the same view of "
                    f"{shot.subject.name}. Remove or rename one."
                )
            self._paths[place] = shot.path
        super().__init__(path, catalogue_of(path, known), self._paths.astype(bool))
        self.seen = sorted({*column_of.values()})
        self.rendering = {
            "style": IMAGES,
            "renders": ".shaded_v" in shots[0].path if shots else False,
        }
        sizes = [] if subjects else [_size(each) for each in self._paths[self.present]]
        self.digest = hashlib.sha256(json.dumps([known, count, sizes]).encode()).hexdigest()

    def mark(self, index: int) -> int:
        return zlib.crc32(Path(self._paths[index, self.present[index].argmax()]).read_bytes())

    def read(self, index: int, view: int, preprocessing: Preprocessing) -> np.ndarray:
        return preprocessing.fit(decode(self._paths[index, view], preprocessing.size))


def catalogue_of(path: Path, subjects: Sequence[Subject]) -> Catalogue:
    classes = sorted({subject.kind for subject in subjects} - {""})
    if len(classes) > MAX_CLASSES:
        raise UserError(f"{path} has {len(classes):,} classes, and the limit is {MAX_CLASSES:,}.")
    spelling: dict[str, str] = {}
    for name in classes:
        if spelling.setdefault(name.casefold(), name) != name:
            raise UserError(
                f"{path} has the classes '{spelling[name.casefold()]}' and '{name}'. "
                "Spell them alike, or make them differ by more than case."
            )
    label_of = {name: label for label, name in enumerate(classes)}
    names = [subject.name for subject in subjects]
    if len(set(names)) < len(names):
        names = [
            "/".join(part for part in (kind, split != UNSPLIT and split, name) if part)
            for kind, name, split in subjects
        ]
    labels = np.array([label_of.get(subject.kind, UNLABELLED) for subject in subjects])
    return Catalogue(classes, names, labels, [subject.split for subject in subjects])


def view_numbers(names: Collection[str]) -> dict[str, int]:
    """Number views by their names. Names that count from 0 or 1 keep their gaps; angles cannot."""
    if not all(name.isdecimal() for name in names):
        return {name: place for place, name in enumerate(sorted(names, key=by_number))}
    numbers = sorted({int(name) for name in names})
    if math.gcd(*numbers) < 5 and numbers[-1] <= max(24, 4 * len(numbers)):
        return {name: int(name) - min(numbers[0], 1) for name in names}
    place_of = {number: place for place, number in enumerate(numbers)}
    return {name: place_of[int(name)] for name in names}


def by_number(text: str) -> str:
    """A sort key that puts `a2` before `a10`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), text) + "\0" + text


def _subject_order(subject: Subject) -> tuple[str, str, str]:
    return subject.kind, subject.split, by_number(subject.name)


def _size(path: str) -> int:
    try:
        return os.stat(path).st_size
    except OSError as error:
        raise UserError(f"cannot find the image {path} ({error.strerror}).") from error
