"""The frame loop, for Python programs."""

import atexit
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from os import PathLike, fspath

from mvmpi.commands.infer import open_job
from mvmpi.errors import Refusal, UserError, say
from mvmpi.node.host import start_mpi
from mvmpi.results.answers import Result

Source = str | PathLike[str]


def classify(views: Source | Sequence[Source] = (), **options: object) -> Iterator[Result]:
    """Yield each frame's result on p, and nothing on the other ranks, which must call it too.

    `options` are those of `python -m mvmpi.infer`, as in `min_confidence=0.6`. Leaving the loop
    on p ends the run on every rank.
    """
    words = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in options.items()
        if value is not None and value is not False
    ]
    if sources := [views] if isinstance(views, str | PathLike) else views:
        words += ["--views", *(fspath(each) for each in sources)]
    crew, job = start_mpi(), None
    from mvmpi.node.ending import abort, dismiss  # only now, since it starts MPI

    crew.comm = crew.comm.Dup()  # leaves the program's own messages, and a later run's, alone
    try:
        crew.introduce()
        # A collective that is under way cannot be called off.
        job, _ = open_job(crew, [*words, "--transport=p2p"])
        try:
            yield from job.results()
        except GeneratorExit:
            job.stop_early()
        job.finish()
    except Refusal as refusal:
        crew.flush()
        raise UserError(str(refusal)) if crew.leads else SystemExit(1) from None
    except BaseException as error:
        with suppress(Exception):  # the first fault is the one to report
            if job:
                job.break_off()
        abort(crew, error, lambda failure: say(str(failure)))
    if not job.complete:
        atexit.register(lambda: dismiss(crew, int(hasattr(sys, "last_value"))))
