"""Options and value checks that several commands share."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn, TypeVar

from mvmpi import bundled
from mvmpi.defaults import IMAGE_SIZE, MAX_LOSS_POINTS, WIRE_NAMES
from mvmpi.errors import UserError

Number = TypeVar("Number", int, float)


class Parser(argparse.ArgumentParser):
    """Raises its errors, so that twelve ranks do not each print the usage."""

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See `{self.prog} --help`.")


def between(kind: type[Number], low: float, high: float = math.inf) -> Callable[[str], Number]:
    def number(text: str) -> Number:
        value = kind(text)
        if not (low <= value <= high and math.isfinite(value)):
            limits = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
            raise argparse.ArgumentTypeError(f"must be {limits}, not {text}")
        return value

    return number


def picture_file(text: str) -> Path:
    if not text.lower().endswith((".png", ".jpg", ".jpeg")):
        raise argparse.ArgumentTypeError(f"must end in .png or .jpg, and {text} does not")
    return Path(text)


def add_reading(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--layout",
        choices=("image", "name", "folder", "camera"),
        help="in a folder of images, an object is: each image; the files of one name, less the "
        "view; each innermost folder; or one name from each cam<N> (default: by the names)",
    )
    add("--any-views", action="store_true", help="accept views unlike those the model learned from")


def add_mobilenet(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--width", type=between(float, 0.1, 2), help="MobileNet v1's multiplier")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--resolution", type=between(float, 0.15, 4), help=f"times {IMAGE_SIZE} pixels")
    add(
        "--size",
        type=between(int, 32, 1024),
        help="input pixels (default: the backbone's, or as drawn)",
    )


def with_multipliers(
    backbone: str | None, args: argparse.Namespace
) -> tuple[str | None, int | None]:
    """Give the backbone's full name and its input's size."""
    if backbone == "mobilenetv1":
        backbone += f"_{round(100 * (args.width or 1)):03}"
    elif args.width:
        raise UserError("--width goes with --backbone mobilenetv1.")
    return backbone, round(args.resolution * IMAGE_SIZE) if args.resolution else args.size


def add_force(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="replace an output that exists")


def add_deployment(parser: argparse.ArgumentParser) -> None:
    """Add what `infer` and `eval` must agree on to give the same answers."""
    add = parser.add_argument
    add("--model", type=Path, default=bundled.MODEL, metavar="DIR", help="default: the bundled one")
    add_reading(parser)
    add("--split", help="train, val, test or all (default: test, else val, else all)")
    add("--limit", type=between(int, 1), metavar="N", help="stop after N objects")
    add("--root", type=between(int, 0), default=0, metavar="P", help="the rank that answers")
    add(
        "--boost",
        type=between(float, 1e-6, 1e6),
        default=1.0,
        metavar="X",
        help="safs, esafs: multiply p's significance by X, so that fewer maps travel",
    )
    add("--wire", choices=WIRE_NAMES, help="how features travel (default: the model's choice)")
    add(
        "--max-loss",
        type=between(float, 0, 100),
        default=MAX_LOSS_POINTS,
        metavar="POINTS",
        help="cascade: validation accuracy to give up for fewer views (default: %(default)s)",
    )
    add("--engine", choices=("onnx", "torch"), default="onnx", help="int8 (default) or float32")
    add("--json", action="store_true", help="print JSON for programs")
