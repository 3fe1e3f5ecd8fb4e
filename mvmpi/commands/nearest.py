"""List the stored objects most like each object, from `infer --descriptors` files."""

import argparse
import json
from pathlib import Path

from mvmpi.commands.options import between
from mvmpi.errors import UserError


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("stored", type=Path, help="the descriptors to search")
    add(
        "--object",
        action="append",
        default=[],
        help="one to look up; may be repeated (default: all)",
    )
    add("--queries", type=Path, metavar="FILE", help="take the objects from this file instead")
    add("-k", type=between(int, 1), default=5, help="how many to list (default: 5)")
    add("--json", action="store_true", help="print JSON Lines for programs")


def run(args: argparse.Namespace) -> None:
    from mvmpi.results.descriptors import Descriptors

    stored = Descriptors.load(args.stored)
    queries = Descriptors.load(args.queries) if args.queries else stored
    if queries.space != stored.space:
        raise UserError(
            f"{args.queries} ({queries.space}) and {args.stored} ({stored.space}) come from "
            "different networks. Make both with one --model and --scheme."
        )
    rows = [queries.row_of(name, args.queries or args.stored) for name in args.object]
    for query in rows or range(len(queries.objects)):
        found = stored.nearest(queries.vectors[query], args.k, None if args.queries else query)
        nearest = [
            {"object": stored.objects[row], "label": stored.labels[row], "distance": round(far, 4)}
            for row, far in found
        ]
        if args.json:
            print(json.dumps({"object": queries.objects[query], "nearest": nearest}))
            continue
        print(f"{queries.objects[query]} ({queries.labels[query]})")
        for each in nearest:
            print(f"  {each['distance']:.3f}  {each['object']} ({each['label']})")
