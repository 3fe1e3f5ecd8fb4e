"""Only p needs the model. It sends the rest what they lack, and they keep it by its hash."""

import json
from pathlib import Path

from mvmpi.console import note
from mvmpi.errors import UserError
from mvmpi.files import sha256, user_folder
from mvmpi.model import Model
from mvmpi.node.crew import Crew
from mvmpi.node.settings import Settings
from mvmpi.node.transfer import receive_file, send_file


def kept_model(digest: str) -> Path:
    return user_folder("cache") / "models" / Path(digest).name


def share_model(crew: Crew, settings: Settings) -> Model:
    # After a restart, the run keeps its first model, though p or the folder may have changed.
    pinned = settings.stint.model if settings.stint else ""

    def own() -> Model | None:
        if not crew.leads and not (settings.model / "model.json").exists():
            return None
        if pinned and crew.leads and (kept_model(pinned) / "model.json").exists():
            return Model.load(kept_model(pinned))
        model = Model.load(settings.model)
        if pinned and crew.leads and model.digest != pinned:
            raise UserError(f"{settings.model} changed during the run. Launch again to use it.")
        return model

    model = crew.together(own)
    files = crew.together(lambda: _needed(model, settings) if model and crew.leads else {})
    digest, files = crew.tell((model.digest if model else "", files))
    crew.agree(
        {"model": (model.digest if model else digest)[:12]},
        "Remove the other copies, and p will send its own.",
    )
    folder = kept_model(digest)
    for rank, lacking in enumerate(crew.collect(model is None)):
        if lacking and model:
            crew.send(rank, b"")
            if names := json.loads(crew.receive(rank)):
                megabytes = sum((model.folder / name).stat().st_size for name in names) / 1e6
                note(f"Sending the model to {crew.name(rank)}: {megabytes:.1f} MB.")
            for name in names:
                send_file(crew, rank, model.folder / name)
            crew.receive(rank)  # the files are in place, where the host's next rank will look
    if model is None:
        crew.receive(crew.lead)  # in turn, so that ranks on one host fetch it once
        paths = {folder / Path(name).name: wanted for name, wanted in files.items()}
        missing = [path for path in paths if not path.exists() or sha256(path) != paths[path]]
        crew.send(crew.lead, json.dumps([path.name for path in missing]).encode())
        for path in missing:
            receive_file(crew, crew.lead, path)
        crew.send(crew.lead, b"")
    return crew.together(lambda: model or Model.load(folder))


def _needed(model: Model, settings: Settings) -> dict[str, str]:
    """Give the hash of each file that any part in this run takes, p's too."""
    network = model.scheme(settings.choices.scheme or model.default_scheme).network
    suffix = ".onnx" if settings.engine == "onnx" else ".safetensors"
    names = [
        n for n in model.files if n.endswith(suffix) and n.startswith(("cnn1.", f"{network}."))
    ]
    return {name: model.files[name] for name in names} | {
        "model.json": sha256(model.folder / "model.json")
    }
