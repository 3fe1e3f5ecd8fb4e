"""p's clock as every rank sees it, and waiting without spinning."""

import time
from dataclasses import dataclass


class Clock:
    """Seconds on p's clock since the run began."""

    def __init__(self, origin: float) -> None:
        self._origin = origin

    def now(self) -> float:
        return time.monotonic() - self._origin

    def move(self, seconds: float) -> None:
        self._origin -= seconds


@dataclass(frozen=True)
class Offset:
    """A rank's clock less p's, right to within `error` seconds."""

    seconds: float = 0.0
    error: float = 0.0

    @classmethod
    def from_round_trips(cls, trips: list[tuple[float, float, float]]) -> "Offset":
        """Each trip is p's time on asking, the rank's on replying, and p's on hearing it."""
        low = max(theirs - heard for _, theirs, heard in trips)
        high = min(theirs - asked for asked, theirs, _ in trips)
        # Ranks on one machine share a clock, and the midpoint would only add noise.
        seconds = 0.0 if low <= 0 <= high else (low + high) / 2
        return cls(seconds, max(abs(high - seconds), abs(seconds - low)))


class Backoff:
    """Sleeps for a share of the time waited so far, so lateness stays in proportion."""

    SHORTEST_S, LONGEST_S = 50e-6, 2e-3

    def __init__(self, share: float = 1 / 16) -> None:
        self._share = share
        self.reset()

    def reset(self) -> None:
        self._since = time.monotonic()

    @property
    def waited(self) -> float:
        return time.monotonic() - self._since

    def sleep(self, at_most: float = LONGEST_S) -> None:
        pause = min(max(self._share * self.waited, self.SHORTEST_S), self.LONGEST_S)
        time.sleep(max(0, min(pause, at_most)))
