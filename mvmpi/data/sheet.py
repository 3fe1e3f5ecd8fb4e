"""A contact sheet: many pictures on one, each with its caption."""

from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageOps

from mvmpi.files import whole

CAPTION, GAP = 18, 4


def write_sheet(
    path: Path, cells: Sequence[tuple[str, Image.Image | None]], columns: int, side: int
) -> None:
    pictures = [each and ImageOps.contain(each, (side, side)) for _, each in cells]
    width, height = side + GAP, max((each.height for each in pictures if each), default=side)
    height += CAPTION + GAP
    sheet = Image.new("RGB", (columns * width, -(-len(cells) // columns) * height), "#ddd")
    for index, picture in enumerate(pictures):
        if picture:
            sheet.paste(picture, (index % columns * width, index // columns * height + CAPTION))
    for index, (caption, _) in enumerate(cells):
        corner = index % columns * width + 2, index // columns * height + 2
        ImageDraw.Draw(sheet).text(corner, caption, "black", font_size=12)
    with whole(path) as draft:
        sheet.save(draft)
