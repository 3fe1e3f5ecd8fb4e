"""Run records as one HTML page, with no script and nothing to fetch."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from mvmpi.results.analysis import Analysis
from mvmpi.results.record import Record
from mvmpi.results.tables import Shard, Work
from mvmpi.results.timeline import Timeline, ticks

PERCENTILES = (0, 50, 90, 99, 99.9, 100)
MOST_CLASSES = 60
MOST_COLUMNS = 300


def render_report(records: Sequence[Path]) -> str:
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("page")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["number"] = _number
    names = [path.name for path in records]
    runs = [
        _describe(Record.load(path)) | {"name": path.name if names.count(path.name) == 1 else path}
        for path in records
    ]
    works = [work.name for work in Work]
    return pages.get_template("report.html").render(runs=runs, works=works, ticks=ticks)


def _describe(record: Record) -> dict[str, Any]:
    """Keep only what the page shows, so that one record at a time is in memory."""
    analysis = Analysis(record)
    latency_ms = 1000 * analysis.latency_s
    by_latency = np.argsort(latency_ms)
    columns = np.array_split(latency_ms, min(MOST_COLUMNS, len(latency_ms)))
    return {
        "settings": record.settings,
        "ranks": record.ranks,
        "hosts": record.hosts,
        "summary": analysis.summary,
        "breakdown": analysis.breakdown_ms,
        "overlapping": analysis.overlapping,
        "missing": analysis.ranks_with(Shard.missing),
        "partial": analysis.ranks_with(Shard.partial),
        "percentiles": dict(zip(PERCENTILES, np.percentile(latency_ms, PERCENTILES), strict=True)),
        "history": [(float(np.median(each)), float(each.max())) for each in columns],
        "typical": Timeline.of(record, int(by_latency[len(by_latency) // 2])),
        "slowest": Timeline.of(record, int(by_latency[-1])),
        "bytes": analysis.bytes_by_step(),
        "stragglers": analysis.stragglers(),
        "in_time": analysis.heard_in_time(),
        "confusion": analysis.confusion(MOST_CLASSES),
    }


def _number(value: float | None, places: int = 0) -> str:
    return "-" if value is None or np.isnan(value) else f"{value:,.{places}f}"
