"""Run a command as a user would, and measure what it took."""

import json
import resource
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mvmpi.errors import UserError

MVMPI = [sys.executable, "-m", "mvmpi"]


@dataclass(frozen=True)
class Done:
    lines: list[str]
    seconds: float
    first_line_s: float
    cpu_s: float
    joules: float | None  # from the processor's own counters, where it has them

    @property
    def json(self) -> Any:
        return json.loads(self.lines[-1])


def timed(*words: object) -> Done:
    command = [str(word) for word in words]
    energy, used, start = _energy(), _cpu_s(), time.monotonic()
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
    ) as process:
        assert process.stdout is not None
        lines, first = [process.stdout.readline()], time.monotonic() - start
        lines += process.stdout
    if process.returncode:
        raise UserError(f"`{' '.join(command)}` failed; its message is above.")
    # A counter wraps round, after many minutes at full power.
    spent = [(now - energy[zone][0]) % top for zone, (now, top) in _energy().items()]
    joules = sum(spent) / 1e6 if spent else None
    return Done(lines, time.monotonic() - start, first, _cpu_s() - used, joules)


def _cpu_s() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _energy(root: Path = Path("/sys/class/powercap")) -> dict[Path, tuple[int, int]]:
    """Read each processor package's microjoules, and where its counter wraps."""
    try:
        return {
            zone: (
                int((zone / "energy_uj").read_text()),
                int((zone / "max_energy_range_uj").read_text()),
            )
            for zone in root.glob("intel-rapl:?")
            if (zone / "name").read_text().startswith("package")
        }
    except PermissionError:
        return {}
