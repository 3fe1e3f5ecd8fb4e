"""What a run record says: the figures that the report and the benchmarks show."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mvmpi.data.views import UNLABELLED
from mvmpi.results.breakdown import latency_breakdown
from mvmpi.results.metrics import air_traffic, run_summary, wilson_interval
from mvmpi.results.record import Record
from mvmpi.results.tables import FAILED, Shard, Step, Work, label_names


@dataclass(frozen=True)
class Confusion:
    """`counts[i, j]` frames of the class `names[i]` were called `names[j]`."""

    names: list[str]
    counts: np.ndarray
    totals: np.ndarray  # all frames of each class, those called something left out too
    left_out: int


class Analysis:
    def __init__(self, record: Record) -> None:
        self.record = record
        self.frames = frames = record.frames
        self.latency_s: np.ndarray = frames["answered"] - frames["due"]
        self._labelled = frames[frames["truth"] != UNLABELLED]

    @cached_property
    def summary(self) -> dict[str, Any]:
        frames, labelled = self.frames, self._labelled
        right = labelled["label"] == labelled["truth"]
        # Going through the objects again is no new evidence.
        _, once = np.unique(labelled["object"], return_index=True)
        sent, fps = int(frames["payload_bytes"].sum()), self.record.settings["fps"]
        ended = float(frames["answered"].max())
        return {
            **run_summary(
                len(frames), self.latency_s, sent, int(right.sum()), len(right), ended, fps
            ),
            **air_traffic(self.record.ranks, len(frames)),
            "accuracy_interval": wilson_interval(right[once]) if len(once) else None,
            "failed": int(np.sum(frames["label"] == FAILED)),
            "views": float(frames["views"].mean()),
            "messages": len(self.record.messages) / len(frames),
        }

    @cached_property
    def breakdown_ms(self) -> dict[str, float]:
        parts = latency_breakdown(self.frames, self.record.spans)
        return {part: 1000 * float(times.mean()) for part, times in parts.items()}

    @property
    def overlapping(self) -> float:
        """The share of frames that fell due before the one before had its answer."""
        return float(np.sum(self.frames["due"][1:] < self.frames["answered"][:-1])) / len(
            self.frames
        )

    def ranks_with(self, shard: Shard) -> list[int]:
        return np.flatnonzero(self.record.ranks["shard"] == shard).tolist()

    def bytes_by_step(self) -> dict[str, np.ndarray]:
        """Give what each rank sent in a mean frame, for each step that occurs."""
        messages, ranks = self.record.messages, len(self.record.ranks)
        cells = messages["step"].astype(int) * ranks + messages["sender"]
        sent, count = (
            np.bincount(cells, weights, len(Step) * ranks).reshape(-1, ranks)
            for weights in (messages["bytes"], None)
        )
        return {step.name: sent[step] / len(self.frames) for step in Step if count[step].any()}

    def stragglers(self) -> dict[str, np.ndarray]:
        """For each rank: how often it ended CNN1 last, and its mean times, in the frames it ran."""
        spans, ranks = self.record.spans, len(self.record.ranks)
        spans = spans[spans["work"] == Work.cnn1]
        latest = np.full(len(self.frames), -np.inf)
        np.maximum.at(latest, spans["frame"], spans["end"])
        last = spans["rank"][spans["end"] == latest[spans["frame"]]]
        runs = np.bincount(spans["rank"], minlength=ranks)

        def mean_ms(seconds: np.ndarray) -> np.ndarray:
            return 1000 * np.bincount(spans["rank"], seconds, ranks) / np.where(runs, runs, np.nan)

        return {
            "last": np.bincount(last, minlength=ranks) / len(self.frames),
            "cnn1_ms": mean_ms(spans["end"] - spans["start"]),
            "ready_ms": mean_ms(spans["end"] - self.frames["due"][spans["frame"]]),
        }

    def heard_in_time(self) -> np.ndarray:
        """For each rank, give the share of frames in which p had its view before answering."""
        messages, frames = self.record.messages, self.frames
        rows = messages[(messages["step"] == Step.summary) & (messages["bytes"] > 0)]
        senders = rows["sender"][rows["received"] <= frames["answered"][rows["frame"]]]
        return np.bincount(senders, minlength=len(self.record.ranks)) / len(frames)

    def confusion(self, most: int) -> Confusion | None:
        """Of more than `most` classes, keep those in the most mistakes."""
        classes = label_names(self.record.classes)
        truths, labels = self._labelled["truth"], self._labelled["label"] % len(classes)
        if not len(truths):
            return None
        wrong = truths != labels
        mistakes = np.bincount(np.r_[truths[wrong], labels[wrong]], minlength=len(classes))
        seen = np.union1d(truths, labels)
        kept = np.sort(seen[np.argsort(-mistakes[seen], kind="stable")[:most]])
        inside = np.isin(truths, kept) & np.isin(labels, kept)
        counts = np.zeros((len(kept), len(kept)), int)
        np.add.at(counts, (kept.searchsorted(truths[inside]), kept.searchsorted(labels[inside])), 1)
        totals = np.bincount(truths, minlength=len(classes))[kept]
        return Confusion([classes[each] for each in kept], counts, totals, len(seen) - len(kept))
