"""Show run records as one HTML page, and export them as a trace or as CSV."""

import argparse
from pathlib import Path

from mvmpi.commands.options import add_force
from mvmpi.errors import UserError, needs_extra


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("records", type=Path, nargs="+", metavar="RUN.h5", help="one or more run records")
    add("--out", type=Path, metavar="REPORT.html", help="the page to write")
    add("--trace", type=Path, metavar="TRACE.json", help="for Perfetto or chrome://tracing")
    add("--csv", type=Path, metavar="FOLDER", help="a new folder, with a file for each table")
    add_force(parser)


def run(args: argparse.Namespace) -> None:
    from mvmpi.console import note
    from mvmpi.files import check_output, whole
    from mvmpi.results.export import write_tables, write_trace
    from mvmpi.results.record import Record

    outputs = [path for path in (args.out, args.trace, args.csv) if path]
    if not outputs:
        raise UserError("there is nothing to write. Give --out REPORT.html, --trace or --csv.")
    if (args.trace or args.csv) and len(args.records) > 1:
        raise UserError("--trace and --csv take one record. Export each in turn.")
    places = {path.resolve() for path in outputs}
    if len(places) < len(outputs) or places & {path.resolve() for path in args.records}:
        raise UserError("the records and each output must be different files. Rename one.")
    if args.csv and args.csv.exists():
        raise UserError(f"{args.csv} exists. Give --csv the name of a new folder.")
    for path in outputs:
        check_output(path, force=args.force)

    if args.out:
        with needs_extra("report"):
            from mvmpi.results.report import render_report
        with whole(args.out) as draft:
            draft.write_text(render_report(args.records), encoding="utf-8")
    if args.trace or args.csv:
        record = Record.load(args.records[0])
        for path, write in (args.trace, write_trace), (args.csv, write_tables):
            if path:
                with whole(path) as draft:
                    write(record, draft)
    note(f"Wrote {', '.join(map(str, outputs))}.")
