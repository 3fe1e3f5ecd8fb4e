"""Under `mvmpi launch`, p prints what happens as JSON Lines, and the supervisor keeps the run."""

import json
from typing import Any

import numpy as np

from mvmpi.node.job import Job
from mvmpi.results.tables import pack


class _Rows:
    """Takes the place of the record."""

    def __init__(self) -> None:
        self.waiting: list[dict[str, str]] = []

    def append(self, tables: dict[str, np.ndarray]) -> None:
        self.waiting.append({name: pack(rows) for name, rows in tables.items() if len(rows)})

    def take(self) -> list[dict[str, str]]:
        taken, self.waiting = self.waiting, []
        return taken


def relay_run(job: Job) -> None:
    rows = _Rows()
    lost: list[int] = []

    def report_lost(seats: list[int]) -> None:
        if lost != sorted(seats):
            lost[:] = sorted(seats)
            _say(lost=lost)

    job.on_absence = report_lost
    job.trace.sink = rows if job.settings.record else None
    names = {"classes": job.model.classes, "objects": job.feed.names} if job.trace.sink else {}
    _say(about=job.about, ranks=pack(job.ranks), pooled=job.feed.pooled, **names)
    for result in job.results():
        job.trace.flush()  # in one line with its answer, a frame's rows are kept or lost with it
        _say(result=vars(result), rows=rows.take())
    summary = job.finish()
    _say(summary=summary, ranks=pack(job.ranks), rows=rows.take())


def _say(**news: Any) -> None:
    print(json.dumps(news), flush=True)
