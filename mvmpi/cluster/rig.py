"""The ranks that a launch asks for: each one's host, and its camera if it has one."""

from dataclasses import dataclass
from pathlib import Path

from mvmpi.cluster.hostfile import check_host, read_hostfile
from mvmpi.cluster.remote import agent_script
from mvmpi.data.cameras import Camera, read_cameras
from mvmpi.errors import UserError


@dataclass(frozen=True)
class Rig:
    seats: list[str]  # the host of each rank. A rank keeps its seat through restarts
    cameras: list[Camera]

    @classmethod
    def of(cls, hostfile: Path | None, count: int | None, cameras_file: Path | None) -> "Rig":
        cameras = read_cameras(cameras_file) if cameras_file else []
        if cameras and count not in (None, len(cameras)):
            raise UserError(f"{cameras_file} has {len(cameras)} cameras, and not {count}. Drop -n.")
        count = len(cameras) or count
        slots = read_hostfile(hostfile) if hostfile else ["localhost"] * (count or 1)
        if count and count > len(slots):
            raise UserError(
                f"{hostfile} has {len(slots)} slots, and {count} are needed. Add hosts."
            )
        if not cameras:
            return cls(slots[:count], [])
        for camera in filter(lambda camera: camera.host, cameras):
            check_host(camera.host, f"{cameras_file}, view {camera.view}")
            if hostfile and camera.host not in slots:
                raise UserError(
                    f"{hostfile} has no slot left on {camera.host} for view {camera.view}. "
                    "Add one, or drop --hostfile: the cameras file names its hosts."
                )
            if hostfile:
                slots.remove(camera.host)
        return cls([camera.host or slots.pop(0) for camera in cameras], cameras)

    @property
    def hosts(self) -> list[str]:
        return list(dict.fromkeys(self.seats))

    @property
    def agent(self) -> str:
        return agent_script(self.hosts)
