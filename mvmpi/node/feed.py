"""A rank's own view of each frame."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from mvmpi.data.preprocessing import Preprocessing
from mvmpi.data.views import UNLABELLED, Views
from mvmpi.node.clock import Clock

ENDLESS = 2**32 - 1


class Feed:
    frames = ENDLESS
    view_of_rank: list[int]
    gaps = True  # whether any rank may lack a view of some frame
    names: tuple[str, ...] | list[str] = ("live",)  # of the objects, which the frames go through
    pooled: dict[str, Any] | None = None
    truths = np.array([UNLABELLED])

    def start(self, clock: Clock, first: int) -> None:
        self.prepare(first, 1)

    def prepare(self, frame: int, block: int) -> None:
        """Have `block` frames from this one on their way."""

    def take(self, frame: int) -> np.ndarray | None:
        raise NotImplementedError

    def close(self) -> None:
        pass


class RecordedFeed(Feed):
    """Images are read and decoded while earlier frames compute."""

    def __init__(self, views: Views, view: int, objects: np.ndarray, fit: Preprocessing) -> None:
        self._views, self._view, self._objects, self._fit = views, view, objects, fit
        self._reader = ThreadPoolExecutor(1)
        self._coming: dict[int, tuple[Future[list[np.ndarray | None]], int]] = {}
        self._asked = 0

    def prepare(self, frame: int, block: int) -> None:
        self._asked = max(self._asked, frame)
        if self._asked < min(frame + block, self.frames):
            # A block shares the thread's cost.
            frames = range(self._asked, min(self._asked + block, self.frames))
            future = self._reader.submit(lambda: [self._read(each) for each in frames])
            self._coming = {each: coming for each, coming in self._coming.items() if each >= frame}
            self._coming |= {each: (future, place) for place, each in enumerate(frames)}
            self._asked = frames.stop

    def take(self, frame: int) -> np.ndarray | None:
        if frame not in self._coming:
            return self._read(frame)
        future, place = self._coming.pop(frame)
        return future.result()[place]

    def _read(self, frame: int) -> np.ndarray | None:
        index = int(self._objects[frame % len(self._objects)])
        there = self._views.present[index, self._view]
        return self._views.read(index, self._view, self._fit) if there else None
