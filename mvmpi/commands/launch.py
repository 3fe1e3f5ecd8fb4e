"""Check the hosts, start one rank for each camera, and keep the run going through failures."""

import argparse
from contextlib import closing
from pathlib import Path

from mvmpi.commands.infer import check_outputs, make_parser
from mvmpi.commands.options import between
from mvmpi.errors import UserError, check_root

LOCAL_RANKS = 12


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--hostfile",
        type=Path,
        help="Open MPI's or MPICH's (default: the cameras' hosts, or this one)",
    )
    add(
        "-n",
        type=between(int, 1, 256),
        metavar="K",
        help="ranks (default: every slot; here, up to 12)",
    )
    add("--check", action="store_true", help="only check the hosts")
    add(
        "--min-hosts",
        type=between(int, 1),
        metavar="N",
        help="start without the hosts that are not ready, if this many are (default: all)",
    )
    add("words", nargs="*", metavar="-- OPTION", help="options for `python -m mvmpi.infer`")


def run(args: argparse.Namespace) -> int:
    from mvmpi.cluster.rig import Rig
    from mvmpi.cluster.roster import Roster
    from mvmpi.cluster.supervisor import Hopeless, Supervisor
    from mvmpi.commands.infer_output import show_run
    from mvmpi.console import note
    from mvmpi.data.cameras import is_cameras_file

    infer = make_parser().parse_args(args.words)
    check_outputs(infer)
    cameras_file = infer.views[0] if is_cameras_file(infer.views[0]) else None
    count = args.n or (None if args.hostfile or cameras_file else _local_ranks(infer))
    rig = Rig.of(args.hostfile, count, cameras_file)
    check_root(infer.root, len(rig.seats))

    roster = Roster(rig, infer)
    if problems := roster.check_all():
        report = f"{len(roster.left_out)} of {len(rig.hosts)} hosts are not ready:\n{problems}"
        if args.check or len(roster.at_work) < (args.min_hosts or len(rig.hosts)):
            raise UserError(report)
        note(f"{report}\nStarting without them.")
    others = (host for host in roster.at_work if host != roster.p_host in roster.at_work)
    if keyless := ", ".join(host for host in others if roster.found[host].facts["refused"]):
        note(f"{keyless} cannot log in to {roster.p_host}, so may be unable to take over as p.")
    if args.check:
        mpi = roster.found[roster.p_host].facts["MPI"]
        print(f"Ready: {len(rig.seats)} ranks on {', '.join(rig.hosts)}, with {mpi}.")
        return 0

    with closing(Supervisor(rig, roster, args.words, infer)) as supervisor:
        try:
            supervisor.start()
            results, finish = supervisor.results(), supervisor.finish
            show_run(
                supervisor.about, results, finish, as_json=infer.json, descriptors=infer.descriptors
            )
        except Hopeless:
            return 1
    return 0


def _local_ranks(infer: argparse.Namespace) -> int:
    from mvmpi.data.sources import open_views

    return min(LOCAL_RANKS, len(open_views(infer.views, infer.layout).seen))
