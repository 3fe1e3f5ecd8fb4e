"""A folder of images or meshes: its files, and the splits that its subfolders name."""

import os
import re
import unicodedata
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from mvmpi.data.views import UNSPLIT
from mvmpi.errors import UserError

MAX_FILES = 2_000_000
SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
CLUTTER = ".", "__MACOSX", "@eaDir", "$RECYCLE.BIN"


class Leaf(NamedTuple):
    path: str
    folders: tuple[str, ...]  # below the root, less the split's
    split: str

    @property
    def stem(self) -> str:
        return as_name(os.path.splitext(os.path.basename(self.path))[0])


def as_name(text: str) -> str:
    """macOS spells accents in two parts, and an old file name may not be UTF-8 at all."""
    return unicodedata.normalize("NFC", text.encode(errors="replace").decode())


def suffix_of(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def leaves(root: Path, suffixes: Collection[str]) -> list[Leaf]:
    found: list[Leaf] = []
    for leaf in _walk(str(root), (), frozenset()):
        if suffix_of(leaf.path) in suffixes:
            found.append(leaf)
            if len(found) > MAX_FILES:
                raise UserError(f"{root} has over {MAX_FILES:,} files. Give a part of it.")
    depths = {len(leaf.folders): leaf.path for leaf in found}
    if len(depths) > 1:
        raise UserError(
            f"{depths[min(depths)]} and {depths[max(depths)]} lie at different depths, so the "
            "folders' meaning is unclear. Move the stray one, or list images in a CSV manifest."
        )
    for level in range(min([*depths, 2])) if found else ():
        names = {leaf.folders[level] for leaf in found}
        split_of = {name: _split_in(name) for name in names}
        exact = [name for name in names if name.lower() in SPLITS]
        # A class may be called `train`, but not beside one called `test`.
        if all(split_of.values()) and (len(exact) == len(names) or len({*split_of.values()}) > 1):
            return [
                Leaf(path, folders[:level] + folders[level + 1 :], split_of[folders[level]])
                for path, folders, _ in found
            ]
        if len(exact) > 1:
            stray = next(leaf for leaf in found if leaf.folders[level] not in exact)
            raise UserError(
                f"{stray.path} is in no split, though others are. "
                "Move it to a folder named train, val or test."
            )
    return found


def _split_in(name: str) -> str:
    """Find the split in a name such as `seg_train`."""
    return next((SPLITS[word] for word in re.findall("[a-z]+", name.lower()) if word in SPLITS), "")


def _walk(folder: str, folders: tuple[str, ...], above: frozenset[str]) -> Iterator[Leaf]:
    real = os.path.realpath(folder)
    if real in above:  # a link that leads back up
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith(CLUTTER):
            continue
        if entry.is_dir():
            yield from _walk(entry.path, (*folders, as_name(entry.name)), above | {real})
        else:
            yield Leaf(entry.path, folders, UNSPLIT)
