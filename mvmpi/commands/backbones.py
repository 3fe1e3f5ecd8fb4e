"""List backbones with what each costs a camera, timed on one core of this machine."""

import argparse
import json

from mvmpi.commands.options import add_mobilenet, with_multipliers
from mvmpi.commands.with_torch import importing_torch

USUAL = """mobilenetv4_conv_small mobilenetv3_small_100 mobilenetv3_large_100 mobilenetv2_100
    mobilenetv1_050 mobilenetv1_075 mobilenetv1_100 resnet18 alexnet vgg11"""


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="alexnet, mobilenetv1 or any timm model")
    add_mobilenet(parser)
    add("--json", action="store_true", help="print JSON for programs")


def run(args: argparse.Namespace) -> None:
    from mvmpi.console import print_table, progress_bar

    names = args.names or (["mobilenetv1"] if args.width else USUAL.split())
    wanted = [with_multipliers(name, args) for name in names]
    with importing_torch():
        from mvmpi.training.survey import survey
    rows = []
    with progress_bar("Measuring", total=len(wanted)) as show:
        for done, (name, size) in enumerate(wanted):
            show(done, str(name))
            rows.append(survey(name, size))
    if args.json:
        print(json.dumps(rows))
        return
    columns = {
        "CNN1": "{backbone}",
        "pixels": "{pixels}",
        "parameters": "{parameters:,}",
        "multiply-adds": "{multiply_adds:,}",
        "int8 bytes": "{int8_bytes:,}",
        "float32 ms": "{float32_ms:.1f}",
        "int8 ms": "{int8_ms:.1f}",
        "maps": "{maps}x{elements}",
        "view bytes": "{view_bytes:,}",
    }
    print_table(list(columns), ([cell.format(**row) for cell in columns.values()] for row in rows))
