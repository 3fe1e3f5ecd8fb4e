"""The model folder: `model.json`, and the graphs and weights whose hashes it lists."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from mvmpi.data.preprocessing import Preprocessing
from mvmpi.data.splits import use_test_split
from mvmpi.data.views import IMAGES, Views
from mvmpi.defaults import SCHEME
from mvmpi.errors import UserError
from mvmpi.files import sha256
from mvmpi.formats import MODEL


@dataclass(frozen=True)
class Backbone:
    """CNN1: `name` cut after the layer `cut`, giving N `maps` of m `elements`.

    With a `grid`, each map is averaged down to that many cells on a side.
    """

    name: str
    cut: str
    maps: int
    elements: int
    grid: int | None = None


@dataclass(frozen=True)
class Sizes:
    """The widths of a scheme's own layers."""

    hidden: int
    reduced: int
    code_bytes: int
    dense: list[int] | None = None  # CNN2's hidden layers, where they are a classic network's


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
        stored = {key: value for key, value in asdict(self).items() if key != "folder"}
        (self.folder / "model.json").write_text(json.dumps(MODEL.stamp | stored, indent=1) + "\n")
        vars(self).pop("digest", None)

    @cached_property
    def digest(self) -> str:
        """Hash what `model.json` says, however its lines end."""
        stored = json.loads((self.folder / "model.json").read_bytes())
        return hashlib.sha256(json.dumps(stored, indent=1).encode()).hexdigest()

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

    def adopt(self, views: Views, *, any_views: bool = False) -> None:
        """Refuse views that the model would misread; give unsplit ones its own test split."""
        self.check_fit_for(views, any_views=any_views)
        use_test_split(views, self.training)

    def check_fit_for(self, views: Views, *, any_views: bool) -> None:
        given, learned = _look_of(views.rendering), _look_of(self.rendering)
        if given != learned and not any_views:
            raise UserError(
                f"{views.path} holds {given}, but the model in {self.folder} learned from "
                f"{learned}. Give it such views, use another --model, or pass --any-views."
            )

    def check_fit_for_cameras(self) -> None:
        if self.rendering["style"] != IMAGES or self.rendering.get("renders"):
            raise UserError(
                f"the model in {self.folder} learned from renders, and would misread cameras. "
                "Make one with `mvmpi capture` and `mvmpi train`, or pass --any-views."
            )


def _look_of(rendering: dict[str, Any]) -> str:
    if rendering.get("style") == IMAGES:
        return "image files"
    return f"views drawn as '{rendering.get('style')}' at --size {rendering.get('size')}"


def scheme_name(name_or_file: str) -> str:
    """A scheme in a file of the user's is named after the file."""
    return Path(name_or_file).stem if name_or_file.endswith(".py") else name_or_file
