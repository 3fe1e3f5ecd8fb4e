"""Take a picture with every camera of a rig at once, and keep them as `mvmpi train` reads them."""

import base64
import io
import re
from dataclasses import asdict, dataclass
from pathlib import Path

from PIL import Image

from mvmpi.cluster.remote import Agent
from mvmpi.cluster.rig import Rig
from mvmpi.console import counted
from mvmpi.data.cameras import NO_PICTURES
from mvmpi.data.sheet import write_sheet
from mvmpi.data.tree import CLUTTER, SPLITS
from mvmpi.errors import UserError
from mvmpi.files import whole


@dataclass(frozen=True)
class Shot:
    jpegs: dict[int, bytes]  # by view
    skew_ms: float


class Studio:
    """Keeps every camera open, so that a shot needs only a word to each."""

    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self._agents = {
            camera.view: Agent(host, rig.agent, None, do="camera", **asdict(camera))
            for camera, host in zip(rig.cameras, rig.seats, strict=True)
        }

    def wait_until_ready(self) -> None:
        silent = {"error": "mvmpi does not start there. `mvmpi launch --check` says why."}
        replies = [agent.hear() for agent in self._agents.values()]
        problems = [
            f"  {host}: {(silent if reply is None else reply)['error']}"
            for host, reply in zip(self._rig.seats, replies, strict=True)
            if reply != {}
        ]
        if problems:
            raise UserError("\n".join(["some cameras cannot be opened:", *problems]))

    def shoot(self) -> Shot:
        for agent in self._agents.values():
            agent.tell("now")
        replies = {view: reply for view, agent in self._agents.items() if (reply := agent.hear())}
        if not replies:
            raise UserError(NO_PICTURES)
        ages = [reply["age"] for reply in replies.values()]
        jpegs = {view: base64.b64decode(reply["jpeg"]) for view, reply in replies.items()}
        return Shot(jpegs, 1000 * (max(ages) - min(ages)))

    def write_sheet(self, path: Path) -> None:
        jpegs, cells = self.shoot().jpegs, []
        for view, host in zip(self._agents, self._rig.seats, strict=True):
            picture = Image.open(io.BytesIO(jpegs[view])) if view in jpegs else None
            cells.append((f"view {view} on {host}{'' if picture else ': no picture'}", picture))
        write_sheet(path, cells, columns=min(4, len(cells)), side=400)

    def keep(self, folder: Path) -> str:
        """Add a shot to a class's folder, as a new object, and say how it went."""
        shot = self.shoot()
        alike = (
            old for old in folder.parent.glob("*") if old.name.casefold() == folder.name.casefold()
        )
        folder = next(alike, folder)  # `Cup` is the `cup` of a minute ago
        folder.mkdir(parents=True, exist_ok=True)
        numbers = [
            int(found[1])
            for each in folder.iterdir()
            if (found := re.search(r"_(\d+)$", each.name))
        ]
        path = folder / f"{folder.name}_{max(numbers, default=0) + 1:04}"
        with whole(path) as draft:
            draft.mkdir()
            for view, jpeg in shot.jpegs.items():
                (draft / f"{view:02}.jpg").write_bytes(jpeg)
        missing = ", ".join(str(view) for view in self._agents if view not in shot.jpegs)
        lacking = f"; no picture of view {missing}" if missing else ""
        return f"{path}: {counted(len(shot.jpegs), 'view')}, {shot.skew_ms:.0f} ms apart{lacking}"

    def close(self) -> None:
        for agent in self._agents.values():
            agent.stop(0.5)


def check_label(label: str) -> None:
    plain = label.isprintable() and label == label.strip() and 0 < len(label.encode()) <= 100
    if (
        not plain
        or "/" in label
        or label.startswith(CLUTTER)
        or SPLITS.get(label.lower(), "train") != "train"
    ):
        raise UserError(f"{label!r} cannot be a class's folder. Give a short name without a slash.")
