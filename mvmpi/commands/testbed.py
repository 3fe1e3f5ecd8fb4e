"""Run real ranks on emulated hosts that share one slow radio."""

import argparse
import sys

from mvmpi.commands.infer import make_parser
from mvmpi.commands.options import between
from mvmpi.errors import UserError


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--hosts", type=between(int, 1, 250), default=12, help="one rank on each (default: 12)")
    add("--rate", default="4mbit", help="of the shared medium (default: 4mbit, the paper's)")
    add_one = parser.add_mutually_exclusive_group().add_argument
    add_one(
        "--ssh", action="store_true", help="give each host an sshd, and run what follows -- on pi1"
    )
    add_one("--run", action="store_true", help="what follows -- is a command to run on every host")
    add("words", nargs="*", metavar="-- OPTION", help="options for `python -m mvmpi.infer`")


def run(args: argparse.Namespace) -> int:
    from mvmpi.cluster.mpirun import INFER
    from mvmpi.cluster.testbed.outside import bits_per_second, run_on_testbed

    if (args.run or args.ssh) and not args.words:
        raise UserError("--run and --ssh need a command, as in: mvmpi testbed --run -- hostname")
    rate = bits_per_second(args.rate) / 1e6
    print(f"Emulating {args.hosts} hosts that share {rate:g} Mbit/s.", file=sys.stderr)
    if args.run or args.ssh:
        return run_on_testbed(args.hosts, args.rate, args.words, ssh=args.ssh)
    root = min(make_parser().parse_args(args.words).root, args.hosts - 1)
    return run_on_testbed(args.hosts, args.rate, INFER + args.words, root=root)
