"""The folder beside a model in which it is built, and from which training resumes."""

import fcntl
import json
import os
import shutil
from pathlib import Path
from typing import Any

from mvmpi.console import note
from mvmpi.errors import UserError
from mvmpi.files import whole
from mvmpi.model import Model, scheme_name


class Workspace:
    def __init__(self, out: Path, *, replace: bool) -> None:
        if out.is_file() or (out.is_dir() and any(out.iterdir())):
            if not (out / "model.json").is_file():
                raise UserError(f"{out} exists and is not a model. Choose another --out.")
            if not replace:
                raise UserError(
                    f"{out} holds a model. Choose another --out, pass --force to replace it, "
                    f"or --base {out} to add schemes to it."
                )
        self.out = out = out.resolve()
        self.folder = out.with_name(f"{out.name}.partial")
        self.draft = self.folder / "model"
        self._old_files = Model.load(out).files if (out / "model.json").exists() else {}

    def check_new(self, schemes: list[str]) -> None:
        for name in map(scheme_name, schemes):
            if name in Model.load(self.out).schemes:
                raise UserError(f"{self.out} already has {name}. Pass --force to train it anew.")

    def open(self, settings: dict[str, Any]) -> None:
        """Resume from checkpoints made under the same settings, or else begin."""
        recipe, text = self.folder / "recipe.json", json.dumps(settings, default=str, indent=1)
        if self.folder.exists() and not recipe.exists():
            raise UserError(f"{self.folder} is in the way. Move it, or choose another --out.")
        self.folder.mkdir(parents=True, exist_ok=True)
        self._lock = recipe.open("a")
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise UserError(f"another run is training {self.out}. Choose another --out.") from error
        checkpoints = list(self.folder.glob("*.safetensors"))
        if checkpoints and recipe.read_text() != text:
            raise UserError(
                f"{self.folder} holds a run with other data or settings (see {recipe.name} there). "
                "Repeat that command to resume it, or delete the folder to begin again."
            )
        if checkpoints:
            note(f"Resuming from {self.folder}.")
        recipe.write_text(text)
        shutil.rmtree(self.draft, ignore_errors=True)
        self.draft.mkdir()

    def publish(self) -> Model:
        """Put the finished model in place, with any files of the user's that were in the old."""
        if (self.out / "model.json").exists():
            ours = {*os.listdir(self.draft), *self._old_files}
            if "curves.png" in ours:  # a whole new model, so the added schemes are gone
                ours |= {path.name for path in self.out.glob("curves-*.png")}
            shutil.copytree(
                self.out,
                self.draft,
                symlinks=True,
                ignore=lambda folder, _: ours if Path(folder) == self.out else (),
                dirs_exist_ok=True,
            )
        with whole(self.out) as draft:
            self.draft.rename(draft)
        self.discard()
        return Model.load(self.out)

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
