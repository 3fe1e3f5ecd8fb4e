"""Classify each object of a views file, with one MPI rank for each camera."""

import argparse
from pathlib import Path

from mvmpi import bundled
from mvmpi.commands.options import Parser, add_deployment, add_force, between


def make_parser() -> argparse.ArgumentParser:
    parser = Parser(prog="python -m mvmpi.infer", description=__doc__)
    add = parser.add_argument
    add(
        "--views",
        type=Path,
        default=bundled.OBJECTS,
        metavar="FILE",
        help="a views file (default: the bundled objects)",
    )
    add("--scheme", default="", metavar="NAME", help="one of the model's (default: esafs)")
    add_deployment(parser)
    add("--repeat", type=between(int, 1), default=1, metavar="N", help="go through them N times")
    add(
        "--fps",
        type=between(float, 1e-3),
        metavar="F",
        help="make frame n due at n/F seconds, to measure latency (default: as fast as it can)",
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
