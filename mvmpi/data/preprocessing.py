"""How any image becomes CNN1's input, in training and on a node alike."""

from dataclasses import dataclass

import numpy as np
from PIL import Image


@dataclass(frozen=True)
class Preprocessing:
    """CNN1 takes `size` x `size` RGB bytes, and applies `mean` and `std` itself."""

    size: int
    mean: list[float]
    std: list[float]

    def fit(self, image: np.ndarray) -> np.ndarray:
        if image.shape[:2] == (self.size, self.size):
            return image
        resized = Image.fromarray(image).resize((self.size, self.size), Image.Resampling.BILINEAR)
        return np.array(resized)
