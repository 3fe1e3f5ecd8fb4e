"""Make a model from a checkpoint of mvcnn_pytorch."""

import argparse
from pathlib import Path

from mvmpi import bundled
from mvmpi.commands.options import add_force
from mvmpi.commands.with_torch import importing_torch


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("checkpoint", type=Path, help="a state dict with net_1 and net_2")
    add("--out", type=Path, required=True, metavar="MODEL", help="the model folder to write")
    add("--classes", type=Path, metavar="FILE", help="one on each line (default: ModelNet40's)")
    add_force(parser)


def run(args: argparse.Namespace) -> None:
    from mvmpi.console import note
    from mvmpi.data.clouds import read_classes
    from mvmpi.model import Model
    from mvmpi.training.workspace import Workspace

    workspace = Workspace(args.out, replace=args.force)
    classes = (
        read_classes(args.classes) if args.classes else sorted(Model.load(bundled.MODEL).classes)
    )
    with importing_torch():
        from mvmpi.training.mvcnn_pytorch import convert
    workspace.open({})
    try:
        convert(args.checkpoint, classes, workspace.draft)
        model = workspace.publish()
    finally:
        workspace.discard()
    note(f"Wrote {args.out}: {model.backbone.name} in float32, with the scheme max.")
