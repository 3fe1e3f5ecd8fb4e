"""Check the hosts, start one rank for each camera, and keep the run going through failures."""

import argparse
from contextlib import closing
from pathlib import Path

from mvmpi.commands.infer import check_outputs, make_parser
from mvmpi.commands.options import between
from mvmpi.errors import UserError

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
        help="start though some hosts are off, if this many are ready (default: all)",
    )
    add("words", nargs="*", metavar="-- OPTION", help="options for `python -m mvmpi.infer`")


def run(args: argparse.Namespace) -> int:
    from mvmpi.cluster.preflight import check_hosts, describe_problems
    from mvmpi.cluster.rig import Rig
    from mvmpi.cluster.supervisor import Hopeless, Supervisor
    from mvmpi.commands.infer_output import show_run
    from mvmpi.console import note
    from mvmpi.data.cameras import is_cameras_file

    infer = make_parser().parse_args(args.words)
    check_outputs(infer)
    cameras_file = infer.views[0] if is_cameras_file(infer.views[0]) else None
    count = args.n or (None if args.hostfile or cameras_file else _local_ranks(infer))
    rig = Rig.of(args.hostfile, count, cameras_file)
    if infer.root >= len(rig.seats):
        raise UserError(f"--root is {infer.root}, but the ranks are 0 to {len(rig.seats) - 1}.")

    found = check_hosts(rig, infer, rig.hosts, {})
    faulty = [each for each in found.values() if each.problems]
    enough = len(found) - len(faulty) >= (args.min_hosts or len(found))
    if faulty:
        report = f"{len(faulty)} of {len(found)} hosts are not ready:\n{describe_problems(found)}"
        if args.check or not enough or not all(each.unreachable for each in faulty):
            raise UserError(report)
        note(f"{report}\nStarting without them.")
    p_host = rig.seats[infer.root]
    if keyless := [
        host for host in rig.hosts if host != p_host and found[host].facts.get("refused")
    ]:
        note(f"{', '.join(keyless)} cannot log in to {p_host}, so may be unable to take over.")
    if args.check:
        facts = found[p_host].facts
        print(f"Ready: {len(rig.seats)} ranks on {', '.join(rig.hosts)}, with {facts['MPI']}.")
        return 0

    with closing(Supervisor(rig, args.words, infer, found)) as supervisor:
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

    return min(LOCAL_RANKS, open_views(infer.views, infer.layout).count)
