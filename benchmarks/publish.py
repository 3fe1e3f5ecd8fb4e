"""Remake the tables and plots of the docs from the stored results."""

import re
from pathlib import Path

from benchmarks import paper_tables, plots, rig_tables, tables, targets
from benchmarks.stored import Stored

MARKED = re.compile(r"(<!-- (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
TABLES = {**tables.ALL, **paper_tables.ALL, **rig_tables.ALL, **targets.ALL}


def with_tables(page: str, stored: Stored) -> str:
    """Fill each place that a page marks as `<!-- name -->` ... `<!-- end -->`."""

    def fill(found: re.Match[str]) -> str:
        heading, *rows = TABLES[found[2]](stored)
        lines = [
            "| " + " | ".join(row) + " |\n" for row in (heading, ["---"] * len(heading), *rows)
        ]
        return f"{found[1]}\n{''.join(lines)}\n{found[3]}"

    return MARKED.sub(fill, page)


def pages(root: Path) -> list[Path]:
    return [root / "README.md", *sorted(root.glob("docs/*.md"))]


def publish(results: Path, root: Path) -> None:
    stored = Stored(results)
    for page in pages(root):
        page.write_text(with_tables(page.read_text(), stored))
    plots.draw_all(stored, root / "docs/plots")
