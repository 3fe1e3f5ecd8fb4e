"""Classify recorded views or live cameras, with one MPI rank for each camera."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mvmpi import bundled
from mvmpi.commands.options import Parser, add_deployment, add_force, between
from mvmpi.defaults import LIVE_DEADLINE_MS, LIVE_FPS
from mvmpi.errors import UserError
from mvmpi.files import check_output

if TYPE_CHECKING:
    from mvmpi.node.crew import Crew
    from mvmpi.node.job import Job
    from mvmpi.node.protocols import Protocol


def make_parser() -> argparse.ArgumentParser:
    parser = Parser(prog="python -m mvmpi.infer", description=__doc__)
    add = parser.add_argument
    add(
        "--views",
        type=Path,
        nargs="+",
        default=[bundled.OBJECTS],
        metavar="SOURCE",
        help="a cameras file (.toml), a views file, a folder or manifest of images, one object's "
        "images, or a pattern such as 'cam{view}/*.jpg' (default: the bundled objects)",
    )
    add("--scheme", default="", metavar="NAME", help="one of the model's (default: esafs)")
    add_deployment(parser)
    add("--repeat", type=between(int, 1), default=1, metavar="N", help="go through them N times")
    add(
        "--fps",
        type=between(float, 1e-3),
        metavar="F",
        help="make frame n due at n/F seconds, to measure latency (default: as fast as it can; "
        f"for cameras, up to {LIVE_FPS:g})",
    )
    add(
        "--deadline",
        type=between(float, 0, 600_000),
        metavar="MS",
        help="answer within this time, from the views that came; 0 waits for every rank "
        f"(default: 0; for cameras, {LIVE_DEADLINE_MS:g})",
    )
    add(
        "--min-confidence",
        type=between(float, 0, 1),
        default=0.0,
        metavar="C",
        help="below this, answer 'unknown' (default: 0)",
    )
    add("--transport", choices=("collective", "p2p"), default="collective")
    add(
        "--threads",
        type=between(int, 1, 1024),
        metavar="N",
        help="for each rank (default: its share of its host's cores)",
    )
    add(
        "--timeout",
        type=between(float, 0.5),
        default=30.0,
        metavar="S",
        help="end the job when a rank is silent this long (default: 30)",
    )
    add("--record", type=Path, metavar="RUN.h5", help="keep every message's size and times")
    add("--descriptors", type=Path, metavar="OUT.h5", help="keep descriptors, for `mvmpi nearest`")
    add_force(parser)
    return parser


def check_outputs(args: argparse.Namespace) -> None:
    outputs = [path for path in (args.record, args.descriptors) if path]
    if len({path.resolve() for path in (args.views[0], *outputs)}) <= len(outputs):
        raise UserError("--views, --record and --descriptors must name different files.")
    for path in outputs:
        check_output(path, force=args.force)


def open_job(
    crew: "Crew",
    words: Sequence[str],
    stint: dict[str, Any] | None = None,
    protocol: "Protocol | None" = None,
) -> tuple["Job", argparse.Namespace]:
    args = crew.together(lambda: make_parser().parse_args(words))
    crew.timeout = max(crew.timeout, args.timeout)
    # Only now, since a cold SD card can take longer over these than the first words may.
    from mvmpi.node.job import Job
    from mvmpi.node.settings import Settings, Stint

    crew.together(lambda: check_outputs(args) if crew.rank == args.root and not stint else None)
    return Job(crew, Settings.from_options(args, Stint(**stint) if stint else None), protocol), args
