"""Take labelled pictures with a rig's cameras, to train on; or one sheet of all, to aim them."""

import argparse
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from mvmpi.commands.options import add_force, between, picture_file
from mvmpi.errors import UserError

if TYPE_CHECKING:
    from mvmpi.cluster.capture import Studio

EMPTY = "empty"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("cameras", type=Path, metavar="CAMERAS.toml", help="the cameras file")
    add("--out", type=Path, metavar="FOLDER", help="the folder to add pictures to")
    add("--sheet", type=picture_file, metavar="SHEET.png", help="write what every camera sees now")
    add("--label", metavar="CLASS", help="take shots of this class, and ask nothing")
    add("--shots", type=between(int, 1), default=10, metavar="N", help="at a time (default: 10)")
    add(
        "--every",
        type=between(float, 0),
        default=1.0,
        metavar="S",
        help="between shots (default: 1)",
    )
    add("--hostfile", type=Path, help="hosts for the cameras that name none")
    add_force(parser)


def run(args: argparse.Namespace) -> None:
    from mvmpi.cluster.capture import Studio, check_label
    from mvmpi.cluster.rig import Rig
    from mvmpi.console import note
    from mvmpi.files import check_output

    if not args.out and (args.label or not args.sheet):
        raise UserError(
            "there is nowhere to put pictures. Give --out FOLDER, or --sheet SHEET.png."
        )
    if args.sheet:
        check_output(args.sheet, force=args.force)
    if args.label is not None:
        check_label(args.label)
    with closing(Studio(Rig.of(args.hostfile, None, args.cameras))) as studio:
        studio.wait_until_ready()
        if args.sheet:
            studio.write_sheet(args.sheet)
            note(f"Wrote {args.sheet}.")
        if args.label:
            _series(studio, args.label, args)
        elif args.out:
            with suppress(EOFError):
                _ask(studio, args)
            note(f"Next, where the extra `train` is installed: mvmpi train {args.out} --out model")


def _ask(studio: "Studio", args: argparse.Namespace) -> None:
    from mvmpi.cluster.capture import check_label
    from mvmpi.console import note

    if not (args.out / EMPTY).exists():
        note("A model names something in every frame, so it must learn the empty scene too.")
        note("Clear the scene, and press Enter.")
        input()
        _series(studio, EMPTY, args)
    while True:
        note(f"Put an object in place, type its class, and move it between the {args.shots} shots.")
        note("A blank line ends.")
        if not (label := input().strip()):
            return
        try:
            check_label(label)
        except UserError as error:
            note(str(error))
        else:
            _series(studio, label, args)


def _series(studio: "Studio", label: str, args: argparse.Namespace) -> None:
    start = time.monotonic()
    for shot in range(args.shots):
        time.sleep(max(0, start + shot * args.every - time.monotonic()))
        print(studio.keep(args.out / label), flush=True)
