"""Which images of a folder are views of one object."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from mvmpi.data.image_files import Shot, Subject, by_number
from mvmpi.data.tree import Leaf, as_name, leaves, suffix_of
from mvmpi.errors import UserError

SUFFIXES = {
    f".{each}"
    for each in [
        "jpg",
        "jpeg",
        "jpe",
        "jfif",
        "png",
        "tif",
        "tiff",
        "bmp",
        "webp",
        "gif",
        "ppm",
        "pgm",
        "avif",
    ]
}
UNREADABLE = {
    f".{each}" for each in ["heic", "heif", "jxl", "jp2", "dng", "cr2", "cr3", "nef", "arw", "raf"]
}
NUMBERED = re.compile(r"(.*?)(?:\.obj\.shaded)?(?:[-_. ]+(?:view|cam|v)?[-_ ]?)?(\d+)", re.I)
READINGS = {
    "image": "Each image is taken as an object; if names end in a view, give --layout name.",
    "name": "The number that ends a name is taken as the view; if not, give --layout image.",
    "folder": "Each innermost folder is taken as an object; if each image is, give --layout image.",
}
# The share of all (object, view) pairs that have an image, which tells views from serial numbers.
SURELY_VIEWS, SURELY_NOT = 0.6, 0.3


def read_folder(root: Path, layout: str | None) -> tuple[list[Shot], str]:
    """Give the images, and a sentence on how they were grouped unless `layout` said."""
    found = leaves(root, SUFFIXES | UNREADABLE)
    if not found:
        raise UserError(f"{root} has no images. Draw meshes or points with `mvmpi render` first.")
    for leaf in found:
        if suffix_of(leaf.path) in UNREADABLE:
            raise UserError(f"{leaf.path} is in a format that mvmpi cannot read. Save it as JPEG.")
    depth = len(found[0].folders)
    if depth > 2:
        raise UserError(
            f"{found[0].path} lies too deep for <class>/<object>/<view>. "
            "Name the folder that holds the classes, or list the images in a CSV manifest."
        )
    chosen = layout or _guess(found, depth)
    if chosen == "folder":
        outer = (as_name(root.resolve().name),)
        subjects = [
            Subject(folders[0] if depth == 2 else "", (outer + folders)[-1], split)
            for _, folders, split in found
        ]
        shots = name_views(subjects, found)
    else:
        shots = [_by_name(leaf) if chosen == "name" else _alone(leaf) for leaf in found]
    return shots, "" if layout else READINGS[chosen]


def name_views(subjects: Sequence[Subject], found: Sequence[Leaf]) -> list[Shot]:
    """Find what in the files' names tells the views of each object apart."""
    stems = [leaf.stem for leaf in found]
    numbers = [re.findall(r"\d+", stem) for stem in stems]
    views = [
        stem.replace(subject.name, "", 1) for subject, stem in zip(subjects, stems, strict=True)
    ]
    for candidate in ([each[place] if each else "" for each in numbers] for place in (-1, 0)):
        if all(candidate) and _distinct(subjects, candidate) == _distinct(subjects, stems):
            views = [str(int(number)) for number in candidate]
            break
    if len(set(views)) == len(views) > len(set(subjects)) > 1 or _fill(subjects, views) < 0.1:
        # A camera's serial numbers name no view, so all they can give is an order.
        taken: dict[Subject, int] = defaultdict(int)
        for index in sorted(range(len(views)), key=lambda index: by_number(stems[index])):
            views[index] = str(taken[subjects[index]])
            taken[subjects[index]] += 1
    return list(map(Shot, subjects, views, (leaf.path for leaf in found)))


def _guess(found: list[Leaf], depth: int) -> str:
    plain = "image" if depth == 1 else "folder"
    parts = [NUMBERED.fullmatch(leaf.stem) for leaf in found]
    shots = [_by_name(leaf) for leaf, part in zip(found, parts, strict=True) if part and part[1]]
    subjects = [shot.subject for shot in shots]
    objects, places = len(set(subjects)), len({leaf[1:] for leaf in found})
    if 2 * len(shots) <= len(found) or objects == len(shots):
        return plain
    if all(".shaded_v" in leaf.path for leaf in found):
        return "name" if depth < 2 else plain
    fill = _fill(subjects, [shot.view for shot in shots])
    # `chair_0001_001` has a number for the object too, and `image_0001` has not.
    numbered = all(subject.name[-1].isdigit() for subject in subjects)
    if fill < SURELY_NOT or (objects <= places and not (numbered and depth == 1)):
        return plain
    counts_up = min(int(shot.view) for shot in shots) <= 1
    if numbered and counts_up and fill >= SURELY_VIEWS and depth < 2:
        return "name"
    other = "image if each image is an object" if depth == 1 else "folder if each folder is one"
    raise UserError(
        f"cannot tell whether {shots[0].path} is view {int(shots[0].view)} of the object "
        f"'{subjects[0].name}'. Give --layout name if it is, or --layout {other}."
    )


def _alone(leaf: Leaf) -> Shot:
    return Shot(_subject(leaf, leaf.stem), "0", leaf.path)


def _by_name(leaf: Leaf) -> Shot:
    parts = NUMBERED.fullmatch(leaf.stem)
    if not parts or not parts[1]:
        raise UserError(
            f"{leaf.path} is not named <object>_<view number>. Rename it, or give another --layout."
        )
    return Shot(_subject(leaf, parts[1]), str(int(parts[2])), leaf.path)


def _subject(leaf: Leaf, name: str) -> Subject:
    kind, *between = leaf.folders or [""]
    return Subject(kind, "-".join([*between, name]), leaf.split)


def _distinct(subjects: Sequence[Subject], views: Sequence[str]) -> int:
    return len(set(zip(subjects, views, strict=True)))


def _fill(subjects: Sequence[Subject], views: Sequence[str]) -> float:
    return _distinct(subjects, views) / (len(set(subjects)) * len(set(views)))
