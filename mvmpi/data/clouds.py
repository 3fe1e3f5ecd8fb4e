"""Point clouds in the layout of `modelnet40_ply_hdf5_2048`."""

import re
from collections import Counter
from pathlib import Path

import h5py
import numpy as np

from mvmpi.data.image_files import by_number
from mvmpi.data.meshes import y_up
from mvmpi.data.views import UNLABELLED, UNSPLIT, Catalogue
from mvmpi.errors import UserError

CLASS_LIST = "shape_names.txt"
SPLIT_IN_NAME = re.compile(r"(?<![a-z])(train|test)(?![a-z])", re.IGNORECASE)
LAYOUT = "`data` (shapes, points, 3) and `label` (shapes, 1)"
MAX_POINTS = 500_000_000


def read_clouds(source: Path, split: str | None, up: str) -> tuple[Catalogue, list[np.ndarray]]:
    """Read a folder of HDF5 files, or one such file, and turn the clouds so that y is up."""
    folder = source if source.is_dir() else source.parent
    paths = list(source.glob("[!.]*.[hH]5")) if source.is_dir() else [source]
    paths.sort(key=lambda path: by_number(path.name))
    if not paths:
        raise UserError(f"{source} has no meshes, and no .h5 files that hold {LAYOUT}.")
    known = {path: _split_of(path) for path in paths}
    chosen = {path: name for path, name in known.items() if split in (None, "all", name)}
    if not chosen:
        raise UserError(
            f"{source} has no split '{split}'. It has: {', '.join(sorted(set(known.values())))}."
        )

    classes = read_classes(folder / CLASS_LIST) if (folder / CLASS_LIST).exists() else []
    clouds: list[np.ndarray] = []
    names, labels, splits = [], [], []
    seen: Counter[str] = Counter()
    for path, part in chosen.items():
        points, numbers = _read_file(path, classes, MAX_POINTS - sum(map(len, clouds)))
        clouds.extend(y_up(points, up))
        for number in numbers:
            stem = f"{'shape' if number == UNLABELLED else classes[number]}_{part}"
            seen[stem] += 1
            names.append(f"{stem}_{seen[stem]:04}")
            labels.append(number)
            splits.append(part)
    return Catalogue(classes, names, np.array(labels), splits), clouds


def _split_of(path: Path) -> str:
    found = SPLIT_IN_NAME.search(path.stem)
    return found[1].lower() if found else UNSPLIT


def read_classes(path: Path) -> list[str]:
    try:
        lines = path.read_text(encoding="utf-8-sig").rstrip().splitlines()
    except UnicodeError as error:
        raise UserError(f"{path} is not UTF-8 text ({error}). Save it as UTF-8.") from error
    classes = [line.strip() for line in lines]
    for line, name in enumerate(classes, start=1):
        if not name or not name.isprintable() or name in classes[: line - 1]:
            raise UserError(
                f"{path}, line {line}: {name!r} is blank, repeated or not a name. "
                "Give one class on each line, the first being label 0, as UTF-8."
            )
    return classes


def _read_file(path: Path, classes: list[str], room: int) -> tuple[np.ndarray, np.ndarray]:
    try:
        with h5py.File(path) as file:
            shape = file["data"].shape
            if len(shape) != 3 or shape[2] != 3 or 0 in shape:
                raise ValueError(f"data has shape {shape}")
            if shape[0] * shape[1] > room:
                raise UserError(f"{path} passes the limit of {MAX_POINTS:,} points. Give fewer.")
            points = file["data"].astype(np.float32)[:]
            if "label" not in file:
                labels = np.full(len(points), UNLABELLED)
            else:
                labels = file["label"][:].reshape(len(points))
                _check_labels(path, labels, classes)
    except (AttributeError, KeyError, OSError, TypeError, ValueError) as error:
        raise UserError(f"cannot read {path} ({error}). It should hold {LAYOUT}.") from error
    drawable = np.isfinite(points).all(axis=(1, 2)) & (points != points[:, :1]).any(axis=(1, 2))
    if not drawable.all():
        raise UserError(
            f"{path}, shape {drawable.argmin()}: its points are not finite, or all in one place. "
            "Mend or remove it."
        )
    return points, labels.astype(int)


def _check_labels(path: Path, labels: np.ndarray, classes: list[str]) -> None:
    named = np.isin(labels, np.arange(len(classes)))
    if not named.all():
        raise UserError(
            f"{path}, shape {named.argmin()}: label {labels[named.argmin()]} is not among the "
            f"{len(classes)} classes of {path.with_name(CLASS_LIST)}. "
            "That file should name one class on each line, the first being label 0."
        )
