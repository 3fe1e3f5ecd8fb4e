"""A rank's own view of each frame, read and decoded while earlier frames compute."""

from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from mvmpi.data.preprocessing import Preprocessing
from mvmpi.data.views import Views


class Feed:
    def __init__(
        self, views: Views, view: int, objects: np.ndarray, frames: int, fit: Preprocessing
    ) -> None:
        self.frames = frames
        self._views, self._view, self._objects, self._fit = views, view, objects, fit.fit
        self._reader = ThreadPoolExecutor(1)
        self._coming: dict[int, tuple[Future[list[np.ndarray]], int]] = {}
        self._asked = 0

    def object_of(self, frame: int) -> int:
        return int(self._objects[frame % len(self._objects)])

    def prepare(self, frame: int, block: int) -> None:
        """Have `block` frames from this one on their way; a block shares the thread's cost."""
        self._asked = max(self._asked, frame)
        if self._asked < min(frame + block, self.frames):
            frames = range(self._asked, min(self._asked + block, self.frames))
            future = self._reader.submit(lambda: [self.read(each) for each in frames])
            self._coming |= {each: (future, place) for place, each in enumerate(frames)}
            self._asked = frames.stop

    def take(self, frame: int) -> np.ndarray:
        if frame not in self._coming:
            return self.read(frame)
        future, place = self._coming.pop(frame)
        return future.result()[place]

    def read(self, frame: int) -> np.ndarray:
        return self._fit(self._views.image(self.object_of(frame), self._view))
