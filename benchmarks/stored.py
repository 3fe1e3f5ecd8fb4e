"""The published results, and how their figures are written."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Row = dict[str, Any]
Table = Iterator[list[str]]  # the headings, then the rows


class Stored:
    def __init__(self, folder: Path) -> None:
        self.suites = {
            path.stem: json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))
        }

    def rows(self, suite: str, **wanted: Any) -> list[Row]:
        return [row for row in self.suites[suite]["rows"] if wanted.items() <= row.items()]

    def row(self, suite: str, name: str, **wanted: Any) -> Row:
        (row,) = self.rows(suite, name=name, **wanted)
        return row

    def timed(self, name: str) -> Row:
        return self.row("headline", name)

    def judged(self, name: str) -> Row:
        return self.row("accuracy", name, table="baselines" if name == "JPEG to p" else "schemes")


def number(value: float | None) -> str:
    """Three significant figures, or all of a larger whole number."""
    if value is None:
        return ""
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:.3g}"


def percent(share: float | None, places: int = 1) -> str:
    return "" if share is None else f"{100 * share:.{places}f}"


def accuracy(row: Row) -> str:
    return "{} ({} to {})".format(
        percent(row["accuracy"], 2), *map(percent, row["accuracy_interval"])
    )


def gain(paired: Row) -> str:
    p = "p < 0.001" if paired["p"] < 0.001 else f"p = {paired['p']:.2g}"
    return f"{paired['points']:+.2f} ({paired['low']:+.1f} to {paired['high']:+.1f}), {p}"
