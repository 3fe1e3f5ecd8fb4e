"""Which images of a folder are views of one object."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from mvmpi.data.image_files import Shot, Subject, by_number
from mvmpi.data.tree import Leaf, as_name, leaves, suffix_of
from mvmpi.errors import UserError

SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp", ".gif"}
SUFFIXES |= {".ppm", ".pgm", ".avif"}
UNREADABLE = {".heic", ".heif", ".jxl", ".jp2", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf"}
VIEW_LAST = re.compile(
    r"(?P<name>.+?)(\.obj\.shaded)?(?:([-_. (]+(view|cam|v)?[-_ ]?)?(?P<view>\d+)(deg|°|\)|_rgb)?"
    r"|[-_. ]+(?P<side>front|back|rear|left|right|side|top|bottom))",
    re.IGNORECASE,
)
VIEW_FIRST = re.compile(r"(?:cam|camera|view)[-_ ]?(\d+)[-_ /](.+)", re.IGNORECASE)
DATED = re.compile(r"(19|20)\d\d[-_.]\d\d[-_.]\d\d")
READINGS = {
    "image": "Each image is taken as an object; if names end in a view, give --layout name.",
    "name": "What ends a name is taken as the view; if it is not, give --layout image.",
    "folder": "Each innermost folder is taken as an object; if each image is, give --layout image.",
    "camera": "Images of one name from each camera are taken as an object; if not, give --layout.",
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
        return name_views(subjects, found), "" if layout else READINGS[chosen]
    read = {"image": _alone, "name": _by_name, "camera": _by_camera}[chosen]
    shots = [shot for leaf in found if (shot := read(leaf))]
    if len(shots) < len(found):
        odd = next(leaf.path for leaf in found if not read(leaf))
        form = "<object>_<view>" if chosen == "name" else "cam<view>/<object>"
        raise UserError(f"{odd} is not named as {form}. Rename it, or give another --layout.")
    return shots, "" if layout else READINGS[chosen]


def name_views(subjects: Sequence[Subject], found: Sequence[Leaf]) -> list[Shot]:
    """Find what in the files' names tells the views of each object apart."""
    stems = [leaf.stem.lower() for leaf in found]
    numbers = [[str(int(each)) for each in re.findall(r"\d+", stem)] for stem in stems]
    places = range(-min(map(len, numbers)), 0)
    candidates = [[each[place] for each in numbers] for place in (*reversed(places), 0) if places]
    candidates.append(
        [s.replace(own.name.lower(), "", 1) for own, s in zip(subjects, stems, strict=True)]
    )
    images = _distinct(subjects, stems)
    telling = [each for each in candidates if all(each) and _distinct(subjects, each) == images]
    views = min(telling, key=lambda each: len(set(each)), default=stems)
    unshared = len(set(views)) == len(views) > len(set(subjects)) > 1
    large = all(view.isdecimal() and int(view) > 360 for view in views)
    if unshared or _fill(subjects, views) < (SURELY_VIEWS if large else 0.1):
        # A camera's serial numbers name no view, so all they can give is an order.
        taken: Counter[Subject] = Counter()
        for index in sorted(range(len(views)), key=lambda index: by_number(stems[index])):
            views[index] = str(taken[subjects[index]])
            taken[subjects[index]] += 1
    return list(map(Shot, subjects, views, (leaf.path for leaf in found)))


def _guess(found: list[Leaf], depth: int) -> str:
    if all(map(_by_camera, found)) and (depth < 2 or VIEW_FIRST.match(f"{found[0].folders[1]}/_")):
        return "camera"
    plain = "image" if depth == 1 else "folder"
    shots = [
        shot for leaf in found if not DATED.search(leaf.stem[-10:]) and (shot := _by_name(leaf))
    ]
    subjects, views = [shot.subject for shot in shots], [shot.view for shot in shots]
    objects, places = len(set(subjects)), len({leaf[1:] for leaf in found})
    if 2 * len(shots) <= len(found) or objects == len(shots):
        return plain
    if all(".shaded_v" in leaf.path for leaf in found):
        return "name" if depth < 2 else plain
    fill = _fill(subjects, views)
    # `chair_0001_001` has a number for the object too, and `image_0001` has not.
    numbered = all(subject.name[-1].isdigit() for subject in subjects)
    if fill < SURELY_NOT or (objects <= places and not (numbered and depth == 1)):
        return plain
    sides = not any(map(str.isdecimal, views))
    if (sides or (numbered and {"0", "1"} & {*views})) and fill >= SURELY_VIEWS and depth < 2:
        return "name"
    other = "image if each image is an object" if depth == 1 else "folder if each folder is one"
    raise UserError(
        f"cannot tell whether {shots[0].path} is view {views[0]} of the object "
        f"'{subjects[0].name}'. Give --layout name if it is, or --layout {other}."
    )


def _alone(leaf: Leaf) -> Shot | None:
    return Shot(_subject(leaf, leaf.stem), "0", leaf.path)


def _by_name(leaf: Leaf) -> Shot | None:
    if leaf.stem.isdecimal() or not (parts := VIEW_LAST.fullmatch(leaf.stem)):
        return None
    view = str(int(parts["view"])) if parts["view"] else parts["side"].lower()
    return Shot(_subject(leaf, parts["name"]), view, leaf.path)


def _by_camera(leaf: Leaf) -> Shot | None:
    """Read `cam3/0001.jpg` and `cam3_0001.jpg`, in a class's folder or not."""
    *above, last = leaf.folders or [""]
    if parts := VIEW_FIRST.fullmatch(f"{last}/{leaf.stem}"):
        return Shot(Subject("".join(above), parts[2], leaf.split), str(int(parts[1])), leaf.path)
    if parts := VIEW_FIRST.fullmatch(leaf.stem):
        return Shot(_subject(leaf, parts[2]), str(int(parts[1])), leaf.path)
    return None


def _subject(leaf: Leaf, name: str) -> Subject:
    kind, *between = leaf.folders or [""]
    return Subject(kind, "-".join([*between, name]), leaf.split)


def _distinct(subjects: Sequence[Subject], views: Sequence[str]) -> int:
    return len(set(zip(subjects, views, strict=True)))


def _fill(subjects: Sequence[Subject], views: Sequence[str]) -> float:
    return _distinct(subjects, views) / (len(set(subjects)) * len(set(views)))
