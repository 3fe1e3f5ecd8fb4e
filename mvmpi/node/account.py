"""What p tells of a job: what it is, each frame's result, and the summary."""

import time
from collections import deque
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

import numpy as np

from mvmpi import __version__
from mvmpi.data.views import UNLABELLED
from mvmpi.model import Model
from mvmpi.node.feed import ENDLESS, Feed
from mvmpi.node.loop import Frame
from mvmpi.node.role import NO_ANSWER, Role
from mvmpi.node.settings import Settings
from mvmpi.node.trace import Trace
from mvmpi.results.answers import Result, Tally
from mvmpi.results.breakdown import BREAKDOWN_FRAMES, latency_breakdown
from mvmpi.results.metrics import air_traffic
from mvmpi.results.tables import FAILED, FRAME, SPAN, UNKNOWN, label_names


class Account:
    def __init__(
        self, settings: Settings, model: Model, role: Role, feed: Feed, trace: Trace
    ) -> None:
        self._settings, self._model, self._role = settings, model, role
        self._feed, self._trace = feed, trace
        self._labels = label_names(model.classes)
        self._tally = Tally()
        self._recent_frames: deque[tuple[Any, ...]] = deque(maxlen=BREAKDOWN_FRAMES)

    def describe(self, run: str, ranks: np.ndarray) -> dict[str, Any]:
        settings, model, role, feed = self._settings, self._model, self._role, self._feed
        weights = model.files[f"{role.entry.network}.safetensors"]
        as_given = "engine", "transport", "fps", "deadline", "live", "min_confidence"
        return {
            "run": run,
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
            "mvmpi": __version__,
            "model": model.digest,
            "backbone": model.backbone.name,
            **asdict(settings.choices),
            "root": int(ranks["rank"][role.root]),
            "wire": role.wire_label,
            "protocol": role.entry.protocol,
            "space": f"{role.entry.network} {weights[:12]}",
            **{name: getattr(settings, name) for name in as_given},
            "frames": None if feed.frames == ENDLESS else feed.frames,
            "objects": len(feed.names),
            "ranks": settings.stint.of if settings.stint else len(ranks),
            "ranks_per_core": float(ranks["ranks_per_core"].max()),
        }

    def result(self, frame: Frame) -> Result:
        feed, settings, answer = self._feed, self._settings, frame.answer or NO_ANSWER
        place = frame.number % len(feed.names)
        truth, label = int(feed.truths[place]), answer.label
        if label != FAILED and answer.confidence < settings.min_confidence:
            label = UNKNOWN
        views = sorted(feed.view_of_rank[rank] for rank in answer.ranks)
        row = frame.number, place, label, truth, answer.confidence, len(views), frame.payload_bytes
        self._trace.frames.append((*row, frame.due, frame.ended))
        self._recent_frames.append(self._trace.frames[-1])
        described = settings.choices.descriptors and answer.descriptor is not None
        result = Result(
            frame.number,
            None if settings.live else feed.names[place],
            None if label == FAILED else self._labels[label],
            answer.confidence,
            views,
            1000 * (frame.ended - frame.due),
            frame.payload_bytes,
            None if truth == UNLABELLED else self._labels[truth],
            time.time() - (self._trace.clock.now() - frame.due),
            (answer.skew_ms if settings.live else None),
            np.asarray(answer.descriptor).tolist() if described else None,
            frame.ended,
        )
        self._tally.add(result)
        return result

    def summary(self, ranks: np.ndarray, recent_spans: list[list[float]]) -> dict[str, Any]:
        spans = np.array([tuple(span) for span in recent_spans], SPAN)
        parts = latency_breakdown(np.array(self._recent_frames, FRAME), spans)
        return {
            **self._tally.summary(self._settings.fps, live=self._settings.live),
            "scheme": self._settings.choices.scheme,
            "wire": self._role.wire_label,
            **air_traffic(ranks, self._tally.frames),
            "breakdown_ms": {part: 1000 * float(times.mean()) for part, times in parts.items()},
            **{name: _or_null(ranks[name]) for name in ("cpu_s", "peak_mb")},
        }


def _or_null(values: np.ndarray) -> list[float | None]:
    return [None if np.isnan(each) else round(float(each), 4) for each in values]
