"""How any image becomes CNN1's input, in training and on a node alike."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from mvmpi.errors import UserError

MAX_PIXELS = 120_000_000
FORMATS = "JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF", "PPM", "AVIF"

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # MAX_PIXELS rules
warnings.filterwarnings("ignore", message="(Possibly c|C)orrupt EXIF")


@dataclass(frozen=True)
class Preprocessing:
    """CNN1 takes `size` x `size` RGB bytes, and applies `mean` and `std` itself."""

    size: int
    mean: list[float]
    std: list[float]

    def fit(self, image: np.ndarray | Image.Image) -> np.ndarray:
        """Stretch the whole image to the square: a crop would lose what is at its edges."""
        if isinstance(image, np.ndarray):
            if image.shape[:2] == (self.size, self.size):
                return image
            image = Image.fromarray(image)
        return np.array(image.resize((self.size, self.size), Image.Resampling.BILINEAR))


def decode(path: Path | str, at_least: int) -> Image.Image:
    """Give an upright RGB picture, of a JPEG no larger than `at_least` pixels on a side needs."""
    try:
        with Image.open(path, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image.draft("RGB", (at_least, at_least))
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
            return _as_rgb(image)
    except Image.DecompressionBombError as error:
        raise UserError(f"{path} has over {MAX_PIXELS:,} pixels. Shrink it.") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise UserError(f"cannot read the image {path} ({error}). Replace or remove it.") from error


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode == "F":
        raise ValueError("its pixels are floats of no stated range, and not 8 or 16 bits")
    if image.mode.startswith("I"):
        # Pillow would clip 16 bits at 255.
        image = Image.fromarray((np.asarray(image).clip(0, 0xFFFF) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
