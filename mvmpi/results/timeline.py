"""One frame of a record, as shapes to draw: a lane for each rank, and milliseconds across."""

from dataclasses import dataclass

import numpy as np

from mvmpi.results.record import Record
from mvmpi.results.tables import Step, Work


@dataclass(frozen=True)
class Bar:
    rank: int
    work: str
    start: float
    end: float


@dataclass(frozen=True)
class Arrow:
    sender: int
    receiver: int
    step: str
    size: int
    sent: float
    received: float
    collective: bool
    one_ended: bool  # the other end's time is in a shard that is missing


@dataclass(frozen=True)
class Timeline:
    frame: int
    object: str
    latency: float
    bars: list[Bar]
    arrows: list[Arrow]

    @classmethod
    def of(cls, record: Record, number: int) -> "Timeline":
        frame = record.frames[number]

        def ms(time: np.ndarray) -> float:
            return 1000 * float(time - frame["due"])

        bars = [
            Bar(int(span["rank"]), Work(span["work"]).name, ms(span["start"]), ms(span["end"]))
            for span in record.spans[record.spans["frame"] == number]
        ]
        arrows = [
            Arrow(
                int(row["sender"]),
                int(row["receiver"]),
                Step(row["step"]).name,
                int(row["bytes"]),
                ms(both_ends(row)[0]),
                ms(both_ends(row)[1]),
                bool(row["collective"]),
                bool(np.isnan(row["sent"] + row["received"])),
            )
            for row in record.messages[record.messages["frame"] == number]
        ]
        if record.settings.get("deadline"):  # what came too late would dwarf the rest
            bars = [bar for bar in bars if bar.end <= ms(frame["answered"])]
            arrows = [arrow for arrow in arrows if arrow.received <= ms(frame["answered"])]
        return cls(number, record.objects[frame["object"]], ms(frame["answered"]), bars, arrows)

    @property
    def extent(self) -> tuple[float, float]:
        """Unpaced ranks run ahead of p, so a frame's work can begin before it is due."""
        times = [0, self.latency, *(time for bar in self.bars for time in (bar.start, bar.end))]
        times += [arrow.received for arrow in self.arrows]
        return min(times), max(times)


def both_ends(messages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the times sent and received; where one is unknown, the other stands for it."""
    sent, received = messages["sent"], messages["received"]
    return np.where(np.isnan(sent), received, sent), np.where(np.isnan(received), sent, received)


def ticks(low: float, high: float, most: int = 8) -> list[float]:
    """Give round numbers between two values."""
    decade = 10 ** np.floor(np.log10((high - low) / most))
    step = next(each * decade for each in (1, 2, 5, 10) if (high - low) / (each * decade) <= most)
    return [float(step * index) for index in range(int(np.ceil(low / step)), int(high / step) + 1)]
