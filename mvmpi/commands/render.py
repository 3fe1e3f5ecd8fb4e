"""Draw meshes or point clouds as a views file."""

import argparse
from pathlib import Path

from mvmpi.commands.options import add_force, between, picture_file
from mvmpi.errors import UserError

SHEET_OBJECTS = 24


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("shapes", type=Path, help="a mesh or a file of point clouds, or a folder of either")
    add("out", type=Path, help="the views file to write")
    add("--style", choices=("points", "shaded"), default="points", help="default: points")
    add("--split", help="train or test (default: every file)")
    add(
        "--up", choices=("y", "z"), help="the axis that points up (default: z for OFF, STL; else y)"
    )
    add("--views", type=between(int, 1, 256), default=12, help="cameras on the ring (default: 12)")
    add("--size", type=between(int, 32, 512), help="pixels on a side (default: 64; shaded, 224)")
    add(
        "--hide",
        type=between(float, 0, 0.99),
        default=0.0,
        metavar="SHARE",
        help="black out this share of each image, differently for each camera",
    )
    add("--sheet", type=picture_file, metavar="SHEET.png", help="also write a contact sheet")
    add_force(parser)


def run(args: argparse.Namespace) -> None:
    from mvmpi.console import counted, note
    from mvmpi.data.clouds import CLASS_LIST, read_clouds
    from mvmpi.data.meshes import USUAL_UP, find_meshes
    from mvmpi.data.render_all import render_all
    from mvmpi.data.ring import POINTS, SHADED, Rendering
    from mvmpi.files import check_output

    for path in filter(None, (args.out, args.sheet)):
        check_output(path, force=args.force)
    if not args.shapes.exists():
        raise UserError(f"{args.shapes} does not exist. Name meshes or point clouds.")
    shaded, clouds = args.style == "shaded", (args.shapes / CLASS_LIST).exists()
    meshes = None if clouds else find_meshes(args.shapes, args.split)
    if shaded and not meshes:
        raise UserError(f"{args.shapes} has no mesh to shade. Points take --style points.")
    catalogue, shapes = meshes or read_clouds(args.shapes, args.split, args.up or "y")
    note(f"Found {counted(len(shapes), 'shape')} and {counted(len(catalogue.classes), 'class')}.")
    if meshes and not args.up:
        suffixes = sorted({Path(path).suffix.lower() for path in meshes[1]})
        axes = ", ".join(f"{USUAL_UP[each]} in {each} files" for each in suffixes)
        note(f"Up is taken to be {axes}. --sheet shows if that is right, and --up changes it.")
    size = args.size or (224 if shaded else 64)
    rendering = Rendering(args.views, size, args.hide, SHADED if shaded else POINTS)
    render_all(args.out, catalogue, shapes, rendering, args.up)
    note(f"Wrote {args.out}: {args.views} views of each, {size} pixels on a side.")
    if args.sheet:
        _write_sheet(args.out, args.sheet)


def _write_sheet(source: Path, path: Path) -> None:
    from PIL import Image

    from mvmpi.data.sheet import write_sheet
    from mvmpi.data.views import evenly_spaced
    from mvmpi.data.views_file import ViewsFile

    views = ViewsFile(source)
    shown = evenly_spaced(min(12, views.count), views.count)
    cells = [
        ("" if view else views.names[index], Image.fromarray(views.image(index, view)))
        for index in evenly_spaced(min(SHEET_OBJECTS, len(views.names)), len(views.names))
        for view in shown
    ]
    write_sheet(path, cells, len(shown), side=128)
