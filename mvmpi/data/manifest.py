"""A CSV file that lists images, for data in any other layout."""

import csv
import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TextIO

from mvmpi.console import note
from mvmpi.data.image_files import Shot, Subject
from mvmpi.data.layouts import name_views
from mvmpi.data.tree import MAX_FILES, SPLITS, Leaf, as_name
from mvmpi.data.views import UNSPLIT
from mvmpi.errors import UserError

COLUMNS = {
    **dict.fromkeys(("path", "file", "image", "filepath", "imagepath", "imagefile"), "path"),
    **dict.fromkeys(("class", "label", "category"), "class"),
    **dict.fromkeys(("view", "camera", "angle"), "view"),
    **dict.fromkeys(("object", "instance"), "object"),
    **dict.fromkeys(("split", "set", "subset"), "split"),
}
MAX_BYTES = 500 << 20
TITLE_LINES = 20


def read_manifest(path: Path) -> list[Shot]:
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over {MAX_BYTES >> 20} MB. List fewer images.")
    subjects: dict[str, tuple[Subject, int]] = {}
    listed: dict[str, int] = {}
    shots: list[Shot] = []
    for line, cells in _rows(path):
        place = f"{path}, line {line}"
        shot = _shot(place, path.parent, cells)
        subject, first = subjects.setdefault(shot.subject.name, (shot.subject, line))
        if subject != shot.subject:
            raise UserError(
                f"{place}: '{subject.name}' has another class or split than on line {first}. "
                "Give each object one of each, and a name of its own."
            )
        if listed.setdefault(shot.path, line) != line:
            raise UserError(f"{place}: the image is on line {listed[shot.path]} too. Remove one.")
        if shots and shot.view.isdecimal() != shots[0].view.isdecimal():
            raise UserError(
                f"{place}: the view is '{shot.view}', but on line {listed[shots[0].path]} it is "
                f"'{shots[0].view}'. Give all views as whole numbers, or all as words."
            )
        shots.append(shot)
        if len(shots) > MAX_FILES:
            raise UserError(f"{path} lists over {MAX_FILES:,} images. List fewer.")
    if not shots:
        raise UserError(f"{path} lists no images. Put one on each line below the header.")
    if shots[0].view:
        return shots
    found = [Leaf(shot.path, (), UNSPLIT) for shot in shots]
    return name_views([shot.subject for shot in shots], found)


def _shot(place: str, folder: Path, cells: dict[str, str]) -> Shot:
    for column, cell in cells.items():
        if not cell:
            raise UserError(f"{place}: the {column} is empty. Fill it in.")
        if not cell.isprintable():
            raise UserError(f"{place}: the {column} {cell!r} has a hidden character. Type it anew.")
    image = os.path.normpath(os.path.join(folder, cells["path"].replace("\\", "/")))
    if not os.path.isfile(image):
        raise UserError(f"{place}: {image} does not exist. Paths start from the manifest's folder.")
    split = SPLITS.get(cells["split"].lower()) if "split" in cells else UNSPLIT
    if not split:
        raise UserError(f"{place}: the split is '{cells['split']}'. Write train, val or test.")
    name = cells.get("object", os.path.splitext(os.path.relpath(image, folder))[0])
    view = cells.get("view", "" if "object" in cells else "0")
    # A spreadsheet may write 3 as 3.0.
    view = re.sub(r"^0*(\d+)([.,]0+)?$", r"\1", view)
    return Shot(Subject(as_name(cells.get("class", "")), as_name(name), split), view, image)


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    try:
        with path.open(newline="", encoding="utf-8-sig") as file:
            above, delimiter, columns = _header(path, file)
            reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
            for row in reader:
                cells, line = (
                    [cell.replace("\xa0", " ").strip() for cell in row],
                    above + reader.line_num,
                )
                if any(cells[len(columns) :]):
                    raise UserError(
                        f"{path}, line {line}: there are more cells than columns. "
                        f"Put quotes round a cell that has {delimiter!r} in it."
                    )
                if any(cells):
                    pairs = zip(columns, cells + [""] * len(columns), strict=False)
                    yield line, {column: cell for column, cell in pairs if column}
    except UnicodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except csv.Error as error:
        raise UserError(f"{path} is not well-formed CSV ({error}). Check its quotes.") from error


def _header(path: Path, file: TextIO) -> tuple[int, str, list[str]]:
    """Read up to the header; give its line, the delimiter, and what each column is."""
    for number, line in enumerate(islice(file, TITLE_LINES), start=1):
        delimiter = max(",;\t|", key=line.count)
        titles = next(csv.reader([line], delimiter=delimiter), [])
        words = (re.sub(r"[\W_]|(name|id|number)\W*$", "", each.strip().lower()) for each in titles)
        columns = [COLUMNS.get(word, "") for word in words]
        if "path" not in columns:
            continue
        for column in filter(None, columns):
            if columns.count(column) > 1:
                raise UserError(f"{path}, line {number}: two columns give the {column}. Keep one.")
        if "view" in columns and "object" not in columns:
            raise UserError(f"{path}, line {number}: there is a view but no object column. Add it.")
        if unused := [
            title for title, each in zip(titles, columns, strict=True) if title and not each
        ]:
            note(f"{path}: not using {', '.join(unused)}. See docs/data.md for columns.")
        return number, delimiter, columns
    raise UserError(
        f"{path} has no header with a `path` column. Begin it with: path,class,object,view,split"
    )
