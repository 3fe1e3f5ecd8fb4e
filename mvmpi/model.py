"""The model folder: `model.json`, and the graphs and weights whose hashes it lists."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from mvmpi.data.preprocessing import Preprocessing
from mvmpi.data.views import Views
from mvmpi.defaults import SCHEME
from mvmpi.errors import UserError
from mvmpi.files import sha256
from mvmpi.formats import MODEL


@dataclass(frozen=True)
class Backbone:
    """CNN1: `name` cut after the layer `cut`, giving N `maps` of m `elements`."""

    name: str
    cut: str
    maps: int
    elements: int


@dataclass(frozen=True)
class Sizes:
    """The widths of a scheme's own layers."""

    hidden: int
    reduced: int
    code_bytes: int


@dataclass
class SchemeEntry:
    """What a node must know to run a scheme without its source."""

    protocol: str
    network: str  # the stem of its files; `cascade` runs on those of `code`
    sizes: Sizes
    summary_length: int
    summary_bits: int | None  # set when a summary holds whole numbers, which no --wire changes
    descriptor_length: int
    wire: str = "f32"
    validation: dict[str, Any] = field(default_factory=dict)
    thresholds: list[dict[str, float]] = field(default_factory=list)


@dataclass
class Model:
    folder: Path
    classes: list[str]
    preprocessing: Preprocessing
    rendering: dict[str, Any]
    backbone: Backbone
    training: dict[str, Any]
    schemes: dict[str, SchemeEntry] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)

    @classmethod
    def load(cls, folder: Path) -> "Model":
        path = folder / "model.json"
        if not path.is_file():
            raise UserError(f"{path} does not exist. Name a folder made by `mvmpi train`.")
        try:
            stored = json.loads(path.read_bytes())
            MODEL.check(folder, stored)
            return cls(
                folder,
                stored["classes"],
                Preprocessing(**stored["preprocessing"]),
                stored["rendering"],
                Backbone(**stored["backbone"]),
                stored["training"],
                {
                    name: SchemeEntry(**{**entry, "sizes": Sizes(**entry["sizes"])})
                    for name, entry in stored["schemes"].items()
                },
                stored["files"],
            )
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise UserError(
                f"{path} is damaged ({type(error).__name__}: {error}). Copy the model again."
            ) from error

    def save(self) -> None:
        """Write `model.json` for the graphs and weights now in the folder."""
        self.files = {
            path.name: sha256(path)
            for path in sorted(self.folder.iterdir())
            if path.suffix in (".onnx", ".safetensors")
        }
        (self.folder / "model.json").write_text(self._json() + "\n")

    def _json(self) -> str:
        stored = {key: value for key, value in asdict(self).items() if key != "folder"}
        return json.dumps(MODEL.stamp | stored, indent=1)

    @property
    def digest(self) -> str:
        return hashlib.sha256(self._json().encode()).hexdigest()

    def file(self, name: str) -> Path:
        """Give the path of a graph or of weights, once its hash has been checked."""
        path = self.folder / name
        if not path.is_file():
            raise UserError(f"{path} is missing. Copy the model again.")
        if sha256(path) != self.files.get(name):
            raise UserError(f"{path} does not match its hash in model.json. Copy the model again.")
        return path

    def scheme(self, name: str) -> SchemeEntry:
        entry = self.schemes.get(scheme_name(name))
        if entry is None:
            raise UserError(
                f"the model in {self.folder} has no scheme '{name}'. "
                f"Choose one of {', '.join(self.schemes)}, or add it with `mvmpi train --base`."
            )
        return entry

    @property
    def default_scheme(self) -> str:
        return SCHEME if SCHEME in self.schemes else next(iter(self.schemes))

    def check_rendering(self, views: Views) -> None:
        """Refuse views drawn in a way that the model has not seen, and would misread."""
        drawn, learned = (
            f"'{each.get('style')}' at --size {each.get('size')}"
            for each in (views.rendering, self.rendering)
        )
        if drawn != learned:
            raise UserError(
                f"{views.path} is drawn as {drawn}, but the model in {self.folder} learned from "
                f"{learned}. Render it that way, or use another model."
            )


def scheme_name(name_or_file: str) -> str:
    """A scheme in a file of the user's is named after the file."""
    return Path(name_or_file).stem if name_or_file.endswith(".py") else name_or_file
