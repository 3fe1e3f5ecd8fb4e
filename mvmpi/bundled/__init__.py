"""The default model and sample objects."""

from pathlib import Path

MODEL = Path(__file__).parent / "model"
OBJECTS = Path(__file__).parent / "objects.h5"
