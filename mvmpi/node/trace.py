"""One rank's notes of what it computed, sent and received, and when."""

import time
from collections import deque
from collections.abc import Callable
from typing import Any, ParamSpec, Protocol, TypeVar

import numpy as np

from mvmpi.node.clock import Clock
from mvmpi.results.record import FLUSH_EVERY_S
from mvmpi.results.tables import GROWING, Work

P = ParamSpec("P")
T = TypeVar("T")
RECENT_SPANS = 4096


class Sink(Protocol):
    def append(self, tables: dict[str, np.ndarray]) -> None: ...


class Trace:
    """Rows wait in lists, since a list's append is all that a frame can afford."""

    def __init__(self, rank: int) -> None:
        self.clock = Clock(0)
        self.sink: Sink | None = None
        self.frame = 0  # the one being worked on
        self.frames: list[tuple[Any, ...]] = []
        self.messages: list[tuple[Any, ...]] = []
        self.spans: list[tuple[Any, ...]] = []
        self.recent_spans: deque[tuple[Any, ...]] = deque(maxlen=RECENT_SPANS)
        self._rank = rank
        self._flushed = 0.0

    def timed(self, work: Work, function: Callable[P, T]) -> Callable[P, T]:
        def timed_function(*args: P.args, **kwargs: P.kwargs) -> T:
            start, used = self.clock.now(), time.thread_time()
            result = function(*args, **kwargs)
            used = time.thread_time() - used
            self.spans.append((self.frame, self._rank, work, start, self.clock.now(), used))
            return result

        return timed_function

    def flush_if_due(self) -> None:
        if self.clock.now() - self._flushed > FLUSH_EVERY_S:
            self.flush()

    def flush(self) -> None:
        self._flushed = self.clock.now()
        self.recent_spans.extend(self.spans)
        rows = {"frames": self.frames, "messages": self.messages, "spans": self.spans}
        self.frames, self.messages, self.spans = [], [], []
        if self.sink and any(rows.values()):
            self.sink.append({name: np.array(rows[name], GROWING[name]) for name in rows})
