"""Train CNN1, then each scheme, and export them as an int8 model."""

import argparse
import math
from pathlib import Path

from mvmpi.commands.options import add_force, between
from mvmpi.errors import UserError, needs_extra

BACKBONE = "resnet18.a1_in1k"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, help="a views file with a train split")
    add("--out", type=Path, required=True, metavar="MODEL", help="the model folder to write")
    add(
        "--scheme",
        action="append",
        default=[],
        metavar="NAME",
        help="a scheme, or the .py file of your own; may be repeated (default: all)",
    )
    add("--minutes", type=between(float, 0.01), metavar="M", help="cut training short to fit")
    add("--base", type=Path, metavar="MODEL", help="add schemes to this model's CNN1")
    add_force(parser)

    add = parser.add_argument_group("step one: CNN1").add_argument
    add("--backbone", metavar="NAME", help=f"alexnet or a timm model (default: {BACKBONE})")
    add("--cut", metavar="LAYER", help="CNN1's last layer (default: the last with 4 x 4 maps)")
    add("--size", type=between(int, 32, 1024), help="input pixels (default: the data's)")
    add("--weights", type=Path, metavar="PATH", help="start from a safetensors file or a model")
    add("--from-scratch", action="store_true", help="start from random weights")
    add("--teacher", type=Path, metavar="MODEL", help="also learn from this model's answers")
    add("--epochs", type=between(float, 0), help="passes over all views (default: 8)")
    add("--learning-rate", type=between(float, 0), help="default: 0.002; for alexnet 0.0003")
    add("--seed", type=between(int, 0, 2**32 - 1), help="default: 0")

    add = parser.add_argument_group("step two: the schemes").add_argument
    add("--head-epochs", type=between(float, 0), default=4, metavar="E", help="default: 4")
    add("--hidden", type=between(int, 8, 4096), default=256, help="CNN2's width (default: 256)")
    add("--reduced", type=between(int, 1, 4096), default=256, metavar="R", help="mrvp: default 256")
    add("--code-bytes", type=between(int, 2, 16), default=11, metavar="B", help="code: default 11")
    add("--all-views", action="store_true", help="drop no views at random, as in the paper")


def run(args: argparse.Namespace) -> None:
    _check_start(args)
    from mvmpi.commands.evaluate import print_figures
    from mvmpi.console import note
    from mvmpi.model import Sizes
    from mvmpi.training.recipe import Budget, StepOne, StepTwo
    from mvmpi.training.workspace import Workspace

    in_place = bool(args.base) and args.base.resolve() == args.out.resolve()
    workspace = Workspace(args.out, replace=args.force or in_place)
    if in_place and not args.force:
        workspace.check_new(args.scheme)
    with needs_extra("train"):
        from mvmpi.training.train import train

    one = args.base or StepOne(
        args.backbone or BACKBONE,
        args.cut,
        args.size,
        args.weights,
        args.from_scratch,
        args.teacher,
        8.0 if args.epochs is None else args.epochs,
        args.learning_rate or (3e-4 if args.backbone == "alexnet" else 2e-3),
        args.seed or 0,
    )
    sizes = Sizes(args.hidden, args.reduced, args.code_bytes)
    two = StepTwo(args.scheme, sizes, args.head_epochs, drop_views=not args.all_views)
    model = train(args.data, workspace, one, two, Budget(args.minutes or math.inf))
    note(f"Wrote {args.out}. On the validation objects:")
    print_figures({name: entry.validation for name, entry in model.schemes.items()})


def _check_start(args: argparse.Namespace) -> None:
    """Refuse options that the chosen starting point would make idle."""
    shape = ["backbone", "size", "from_scratch"]
    if args.base:
        start, idle = (
            "--base",
            [*shape, "cut", "weights", "teacher", "epochs", "learning_rate", "seed"],
        )
    elif args.weights:
        start, idle = "--weights", shape if args.weights.is_dir() else ["from_scratch"]
    else:
        return
    for name in idle:
        if getattr(args, name) is not None and getattr(args, name) is not False:
            raise UserError(
                f"{start} already settles --{name.replace('_', '-')}. Drop one of them."
            )
