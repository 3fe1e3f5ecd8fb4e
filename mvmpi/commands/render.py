"""Draw point clouds as a views file."""

import argparse
from pathlib import Path

from mvmpi.commands.options import add_force, between


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("shapes", type=Path, help="a folder of .h5 point clouds with shape_names.txt, or one file")
    add("out", type=Path, help="the views file to write")
    add("--split", help="train or test (default: every file)")
    add("--up", choices=("y", "z"), default="y", help="the axis that points up (default: y)")
    add("--views", type=between(int, 1, 256), default=12, help="cameras on the ring (default: 12)")
    add("--size", type=between(int, 32, 512), default=64, help="pixels on a side (default: 64)")
    add(
        "--hide",
        type=between(float, 0, 0.99),
        default=0.0,
        metavar="SHARE",
        help="black out this share of each image, differently for each camera",
    )
    add_force(parser)


def run(args: argparse.Namespace) -> None:
    from mvmpi.console import note
    from mvmpi.data.clouds import read_clouds
    from mvmpi.data.render import Rendering
    from mvmpi.data.render_all import render_all
    from mvmpi.files import check_output

    check_output(args.out, force=args.force)
    catalogue, clouds = read_clouds(args.shapes, args.split, args.up)
    note(f"Found {len(clouds):,} shapes and {len(catalogue.classes)} classes.")
    render_all(args.out, catalogue, clouds, Rendering(args.views, args.size, args.hide))
    note(f"Wrote {args.out}: {args.views} views of each, {args.size} pixels on a side.")
