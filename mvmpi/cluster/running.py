"""One mpirun, as its supervisor sees it."""

import json
import queue
import subprocess
import sys
import threading
from typing import Any

from mvmpi.cluster.remote import Agent

ENDED = {"ended": True}


class Running:
    def __init__(self, host: str, script: str, **request: Any) -> None:
        self._agent = Agent(host, script, subprocess.PIPE, do="ranks", **request)
        self._news: queue.Queue[dict[str, Any]] = queue.Queue(1000)
        self.muted = False  # once its end is the supervisor's doing, mpirun's complaints are noise
        self._errors = threading.Thread(target=self._pass_on_errors, daemon=True)
        self._errors.start()
        threading.Thread(target=self._listen, daemon=True).start()

    def news(self, within_s: float) -> dict[str, Any]:
        try:
            return self._news.get(timeout=within_s)
        except queue.Empty:
            return {}

    def stop(self, patience_s: float) -> None:
        self._agent.stop(patience_s)
        self._errors.join(0.2)

    def _listen(self) -> None:
        for line in self._agent.output:
            if line.startswith(b'{"') and line.endswith(b"}\n"):
                self._news.put(json.loads(line))
        self._news.put(ENDED)

    def _pass_on_errors(self) -> None:
        boxed = False
        for line in self._agent.process.stderr or ():
            text = line.decode(errors="replace")
            # After one of ours, Open MPI's boxed notice would only say that a rank exited.
            boxed = boxed or text.startswith("mvmpi: ")
            if (
                not self.muted
                and "setpgid" not in text
                and (not boxed or text.startswith("mvmpi: "))
            ):
                sys.stderr.write(text)
