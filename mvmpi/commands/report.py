"""Show run records as one HTML page, and export them as a trace or as CSV."""

import argparse
from pathlib import Path

from mvmpi.commands.options import add_force
from mvmpi.errors import UserError


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("records", type=Path, nargs="+", metavar="RUN.h5", help="one or more run records")
    add("--out", type=Path, metavar="REPORT.html", help="the page to write")
    add("--trace", type=Path, metavar="TRACE.json", help="for Perfetto or chrome://tracing")
    add("--csv", type=Path, metavar="FOLDER", help="a new folder, with a file for each table")
    add_force(parser)


def run(args: argparse.Namespace) -> None:
    raise UserError("")
