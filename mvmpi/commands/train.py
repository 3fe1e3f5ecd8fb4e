"""Train CNN1, then each scheme, and export them as an int8 model."""

import argparse
import math
import re
from dataclasses import fields
from pathlib import Path

from mvmpi.commands.options import add_force, add_mobilenet, add_reading, between, with_multipliers
from mvmpi.commands.with_torch import importing_torch
from mvmpi.defaults import IMAGES_BACKBONE, POINTS_BACKBONE
from mvmpi.errors import UserError


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, help="a folder of images, a manifest or a views file")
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
    add(
        "--fold", type=fold, metavar="2/5", help="test on this part of unsplit data (default: 1/10)"
    )
    add_reading(parser)
    add_force(parser)

    add = (group := parser.add_argument_group("step one: CNN1")).add_argument
    add(
        "--backbone",
        metavar="NAME",
        help=f"see `mvmpi backbones` (default: {IMAGES_BACKBONE}; for points, {POINTS_BACKBONE})",
    )
    add_mobilenet(group)
    add("--cut", metavar="LAYER", help="CNN1's last layer (default: the last that is large enough)")
    add("--grid", type=between(int, 0, 16), help="cells on a map's side; 0 for all (default: 2)")
    add("--cnn1", choices=("auto", "frozen", "tuned"), help="default: auto, by validation")
    add("--weights", type=Path, metavar="PATH", help="start from a safetensors file or a model")
    add("--from-scratch", action="store_true", default=None, help="start from random weights")
    add("--teacher", type=Path, metavar="MODEL", help="also learn from this model's answers")
    add("--epochs", type=between(float, 0), help="passes over all views (default: up to 8)")
    add("--learning-rate", type=between(float, 1e-9), help="default: 0.002, or to fine-tune 0.0003")
    add("--seed", type=between(int, 0, 2**32 - 1), help="default: 0")

    add = parser.add_argument_group("step two: the schemes").add_argument
    add("--head-epochs", type=between(float, 0), default=4, metavar="E", help="default: 4")
    add("--hidden", type=between(int, 8, 4096), default=256, help="CNN2's width (default: 256)")
    add("--reduced", type=between(int, 1, 4096), default=256, metavar="R", help="mrvp: default 256")
    add("--code-bytes", type=between(int, 2, 16), default=11, metavar="B", help="code: default 11")
    add("--all-views", action="store_true", help="drop no views at random, as in the paper")


def fold(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d+)/(\d+)", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]) > 1:
        raise argparse.ArgumentTypeError(f"must be like 2/5, the second of five, not {text}")
    return int(found[1]), int(found[2])


def run(args: argparse.Namespace) -> None:
    _check_start(args)
    args.backbone, args.size = with_multipliers(args.backbone, args)
    from mvmpi.commands.evaluate import print_figures
    from mvmpi.console import note
    from mvmpi.data.sources import open_views
    from mvmpi.model import Sizes
    from mvmpi.node.cost import node_costs
    from mvmpi.training.recipe import Budget, StepOne, StepTwo
    from mvmpi.training.workspace import Workspace

    in_place = bool(args.base) and args.base.resolve() == args.out.resolve()
    workspace = Workspace(args.out, replace=args.force or in_place)
    if in_place and not args.force:
        workspace.check_new(args.scheme)
    views = open_views([args.data], args.layout)
    note(views.describe())
    with importing_torch():
        from mvmpi.training.team import Team
        from mvmpi.training.train import Training

    team = Team.from_environment()
    if team.size > 1 and (args.base or args.cnn1 == "frozen"):
        raise UserError(
            "only step one is shared out, and this run has none. Run it without torchrun."
        )
    given = {each.name: getattr(args, each.name) for each in fields(StepOne)}
    one = args.base or StepOne(
        **{name: value for name, value in given.items() if value is not None}
    )
    sizes = Sizes(args.hidden, args.reduced, args.code_bytes)
    two = StepTwo(args.scheme, sizes, args.head_epochs, drop_views=not args.all_views)
    budget = Budget(args.minutes or math.inf)
    training = Training(views, workspace, one, two, budget, any_views=args.any_views)
    if team.rank:
        training.assist(team)
        return
    model = training.run(team)
    costs = node_costs(model, len(views.seen))
    note(f"Wrote {args.out}. On the validation objects, with times for one core of this machine:")
    print_figures(
        {name: entry.validation for name, entry in model.schemes.items() if name in training.kinds},
        **{
            title: {name: f"{cost[part]:.2f}" for name, cost in costs.items()}
            for part, title in enumerate(("camera ms", "pooling ms"))
        },
    )


def _check_start(args: argparse.Namespace) -> None:
    """Refuse options that the chosen starting point would make idle."""
    shape = ["backbone", "width", "resolution", "size", "grid", "from_scratch"]
    tuning = ["teacher", "epochs", "learning_rate", "from_scratch"]
    for start, given, idle in (
        ("--base", args.base, [*shape, *tuning, "cut", "weights", "cnn1", "seed", "fold"]),
        (
            "--weights",
            args.weights,
            shape if args.weights and args.weights.is_dir() else shape[-1:],
        ),
        ("--cnn1 frozen", args.cnn1 == "frozen", tuning),
    ):
        for name in idle if given else ():
            if getattr(args, name) is not None:
                option = name.replace("_", "-")
                raise UserError(f"{start} already settles --{option}. Drop one of them.")
