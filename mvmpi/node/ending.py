"""Ending a job whose ranks cannot all reach MPI_Finalize."""

import json
import sys
import time
from collections.abc import Callable
from typing import NoReturn

from mpi4py import MPI

from mvmpi.errors import Failure, UserError, describe
from mvmpi.node.clock import Backoff
from mvmpi.node.post import LAST_WORD_S, Post, Word, leave, stop_quietly


def abort(post: Post, error: BaseException, last_act: Callable[[Failure], None]) -> NoReturn:
    """Take a fault to the lead, so that the user reads one message however many ranks meet it."""
    post.handlers.clear()
    post.tolerant = True
    if not isinstance(error, Failure):
        lasting = isinstance(error, UserError | OSError)
        error = Failure(f"{post.name(post.rank)}: {describe(error)}", lasting)
        if not post.leads:
            post.send(post.lead, json.dumps(error.args).encode(), Word.failed)
            # The lead closes its record and ends the job; if it does not, this rank must.
            _linger(post.comm, 3 + post.turn_s)
    last_act(error)
    for rank in {*range(post.size)} - {post.rank} - post.dead:
        post.send(rank, b"", Word.stop)
    _linger(post.comm, LAST_WORD_S)
    if post.dead:
        dismiss(post, 1)  # with fault tolerance on, mpirun heeds nothing else
    leave(1)


def dismiss(post: Post, status: int) -> NoReturn:
    """End every rank, since MPI_Finalize would wait for ever for one that is stuck or dead."""
    sys.stdout.flush()
    time.sleep(LAST_WORD_S)  # for mpirun to pass the output on
    post.comm.Abort(status)


def _linger(comm: MPI.Intracomm, seconds: float) -> None:
    """Keep MPI's messages moving, unless told that the job is over."""
    backoff = Backoff()
    while backoff.waited < seconds:
        try:
            if comm.Iprobe(tag=Word.stop):
                stop_quietly()
        except MPI.Exception:
            comm.Ack_failed()
        backoff.sleep()
