"""Open recorded views of any kind, by what the user named."""

from collections.abc import Sequence
from pathlib import Path

from mvmpi.data.image_files import ImageFiles, Subject
from mvmpi.data.layouts import SUFFIXES, name_views, read_folder
from mvmpi.data.manifest import read_manifest
from mvmpi.data.patterns import find_matches, is_pattern
from mvmpi.data.tree import Leaf, as_name
from mvmpi.data.views import UNSPLIT, Views
from mvmpi.data.views_file import ViewsFile
from mvmpi.errors import UserError


def open_views(paths: Sequence[Path], layout: str | None = None) -> Views:
    """Open a views file, a folder, a manifest, a pattern, or the images of one object."""
    path = paths[0]
    if layout and not path.is_dir():
        raise UserError(f"--layout says how to read a folder, and {path} is none. Drop it.")
    if is_pattern(str(path)):
        if shots := find_matches(str(path)):
            return ImageFiles(path, shots)
        raise UserError(f"no file matches {path}. Check the pattern.")
    if not path.exists():
        raise UserError(f"{path} does not exist. Name a folder, a manifest or a views file.")
    if all(each.suffix.lower() in SUFFIXES for each in paths):
        subject = Subject("", as_name(path.resolve().parent.name if paths[1:] else path.stem))
        found = [Leaf(str(each), (), UNSPLIT) for each in paths]
        shots = name_views([subject] * len(found), found)
        return ImageFiles(
            path.resolve().parent, shots if paths[1:] else [shots[0]._replace(view="0")]
        )
    if paths[1:]:
        raise UserError(f"{path} and {paths[1]} are not both images. Name one source of views.")
    if path.is_dir():
        return ImageFiles(path, *read_folder(path, layout))
    if path.suffix.lower() in (".csv", ".tsv", ".txt"):
        return ImageFiles(path, read_manifest(path))
    return ViewsFile(path)
