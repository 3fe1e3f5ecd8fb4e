"""A path pattern, such as `cam{view}/*.jpg`, for nodes that hold only their own images."""

import glob
import os
import re

from mvmpi.data.image_files import Shot, Subject
from mvmpi.data.layouts import SUFFIXES
from mvmpi.data.tree import as_name, suffix_of
from mvmpi.errors import UserError

FIELD = re.compile(r"(\{view(?::0?\d*d?)?\}|\{class\}|\{object\}|\*)")


def is_pattern(source: str) -> bool:
    return "{view" in source


def find_matches(pattern: str) -> list[Shot]:
    """List this host's files. `*` and `{object}` name the object, and `{class}` labels it."""
    pieces = FIELD.split(re.sub(r"\*+", "*", os.path.expanduser(pattern)))
    texts, fields = pieces[::2], [piece.strip("{}").partition(":")[0] for piece in pieces[1::2]]
    if "view" not in fields:
        raise UserError(f"{pattern} is not a pattern. Mark the view's number with {{view}}.")
    groups = [r"(\d+)" if field == "view" else "([^/]+?)" for field in fields]
    parts = re.compile("".join(re.escape(a) + b for a, b in zip(texts, [*groups, ""], strict=True)))
    shots = []
    for path in glob.iglob("*".join(map(glob.escape, texts))):
        if suffix_of(path) in SUFFIXES and (found := parts.fullmatch(path)):
            cells = dict(zip(fields, found.groups(), strict=True))
            pairs = zip(fields, found.groups(), strict=True)
            name = "-".join(
                dict.fromkeys(text for field, text in pairs if field in ("*", "object"))
            )
            subject = Subject(as_name(cells.get("class", "")), as_name(name or "object"))
            shots.append(Shot(subject, str(int(cells["view"])), path))
    return shots
