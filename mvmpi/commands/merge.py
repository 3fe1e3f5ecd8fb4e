"""Add the other ranks' timings to the record of a run that was cut short."""

import argparse
import json
from pathlib import Path

from mvmpi.errors import UserError


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("record", type=Path, help="the run record")
    add("folders", type=Path, nargs="*", help="where shards copied from other hosts are")


def run(args: argparse.Namespace) -> None:
    from mvmpi.console import counted, note
    from mvmpi.results.merge import merge_shards
    from mvmpi.results.record import open_record
    from mvmpi.results.shards import shard_folder, sole_writer

    for folder in args.folders:
        if not folder.is_dir():
            raise UserError(f"{folder} is not a folder. Name the folders that hold the shards.")
    with open_record(args.record) as file:
        run = json.loads(file.attrs["settings"])["run"]
    with sole_writer(run, args.record):
        merged, missing = merge_shards(args.record, copies=args.folders)
    note(f"Merged {counted(merged, 'shard')} into {args.record}.")
    if missing:
        note(
            f"Still missing: ranks {', '.join(map(str, missing))}. Copy {shard_folder()} "
            "from their hosts, and name the copies after the record."
        )
