"""`mpirun -np 12 --hostfile pis python -m mvmpi.infer`: options in, a node run."""

import os

# NumPy's idle BLAS threads would cost every rank memory and a burst of spinning.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import json
import signal
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mvmpi.commands.infer import make_parser, open_job
from mvmpi.errors import Failure, Refusal, UserError, say
from mvmpi.node.host import LAUNCHERS, start_mpi

if TYPE_CHECKING:
    from mvmpi.node.crew import Crew
    from mvmpi.node.protocols import Protocol

ORDERS = "--orders"  # from `mvmpi launch`: a file on rank 0's host, with the options and the stint


def main(argv: Sequence[str], protocol: "Protocol | None" = None) -> int:
    """Run this rank. A benchmark may put a `protocol` of its own in place of the scheme's."""
    if {"-h", "--help"} & {*argv}:
        if not any(int(os.environ.get(rank, 0)) for rank, _ in LAUNCHERS.values()):
            make_parser().print_help()
        return 0
    try:
        crew = start_mpi()
    except UserError as error:
        say(str(error))
        return 1
    from mvmpi.node.ending import abort  # only now, since it starts MPI

    supervised = [*argv[:1]] == [ORDERS]

    def report(failure: Failure) -> None:
        say(str(failure))
        if supervised and failure.lasting:
            print(json.dumps({"hopeless": True}), flush=True)

    try:
        crew.introduce()
        options, stint = _orders(crew, Path(argv[1])) if supervised else (argv, None)
        return _run(crew, options, stint, protocol)
    except Refusal as refusal:
        if crew.leads:
            report(Failure(str(refusal), True))
        crew.flush()
        return 1
    except Exception as error:
        abort(crew, error, report)


def _orders(crew: "Crew", path: Path) -> tuple[list[str], dict[str, Any]]:
    orders = json.loads(path.read_text()) if crew.leads else {}
    cameras = orders.pop("cameras", [])
    orders = crew.tell(orders)
    with suppress(OSError):  # a node need not have the folder that the user started from
        os.chdir(orders["folder"])
    return orders["options"], orders["stint"] | {"cameras": cameras}


def _still_setting_up() -> Callable[[], None]:
    """Let the supervisor tell a long set-up, such as sending a model, from one that hangs."""
    told = time.monotonic()

    def tell() -> None:
        nonlocal told
        if time.monotonic() - told > 5:
            told = time.monotonic()
            print(json.dumps({"setting_up": True}), flush=True)

    return tell


def _run(
    crew: "Crew", argv: Sequence[str], stint: dict[str, Any] | None, protocol: "Protocol | None"
) -> int:
    from mvmpi.node.ending import dismiss
    from mvmpi.node.post import leave

    if stint and crew.leads:
        crew.chores.append(_still_setting_up())
    job, args = open_job(crew, argv, stint, protocol)
    crew.chores.clear()
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: setattr(job.loop, "interrupted", True))
    try:
        if not crew.leads:
            all(job.results())
            job.finish()
        elif stint:
            from mvmpi.node.relay import relay_run

            relay_run(job)
        else:
            from mvmpi.commands.infer_output import show_run

            outputs = {"as_json": args.json, "descriptors": args.descriptors}
            show_run(job.about, job.results(), job.finish, **outputs)
    except (KeyboardInterrupt, BrokenPipeError):
        job.break_off()
        if crew.leads and not stint:
            advice = f" `mvmpi merge {args.record}` completes the record." if args.record else ""
            say(f"stopped before the last frame.{advice}")
        # mpirun kills all ranks once one is gone, so leave the others time to write.
        time.sleep(0.3)
        leave(128 + signal.SIGINT)
    except Exception:
        with suppress(Exception):  # the first fault is the one to report
            job.break_off()
        raise
    if not job.complete:
        dismiss(crew, 0)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
