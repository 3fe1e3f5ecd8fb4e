"""Which of a rig's hosts are fit to work, as they come and go."""

import argparse
import time
from collections import Counter

from mvmpi.cluster import remote
from mvmpi.cluster.preflight import Checked, check_hosts, describe_problems
from mvmpi.cluster.rig import Rig
from mvmpi.console import note
from mvmpi.errors import UserError

LOOK_EVERY_S = 5.0
NO_HOSTS_S = 60.0
CHECK_AGAIN_S = 60.0  # for a host that answers, and failed its checks
LONGEST_BAR_S = 3600.0


class Roster:
    def __init__(self, rig: Rig, args: argparse.Namespace) -> None:
        self._rig, self._args = rig, args
        self.p_host = self._wanted_p = rig.seats[args.root]
        self.found: dict[str, Checked] = {}
        self.at_work: list[str] = []
        self._have_model = {self.p_host}
        self._checked: dict[str, float] = {}
        self._bars: Counter[str] = Counter()
        self._barred_until: dict[str, float] = {}

    def check_all(self) -> str:
        """Put to work the hosts that pass every check, and describe the others' problems."""
        self._check(self._rig.hosts, {})
        self.at_work = self._fit(self._rig.hosts)
        return describe_problems(self.found)

    @property
    def left_out(self) -> list[str]:
        return [host for host in self._rig.hosts if host not in self.at_work]

    def choose_p(self) -> None:
        """Prefer the user's choice, then a host that can log in to the others."""
        able = [host for host in self.at_work if host in self._have_model] or self.at_work
        refused = {host: bool(self.found[host].facts["refused"]) for host in able}
        self.p_host = min(able, key=lambda host: (host != self._wanted_p, refused[host]))

    def note_model_shared(self) -> None:
        self._have_model.update(self.at_work)

    def bar(self, hosts: list[str]) -> None:
        """Leave out hosts whose return stopped the answers, for longer each time.

        They are tried again in turn, so that the one at fault does not keep the others out.
        """
        for turn, host in enumerate(hosts):
            pause_s = min(CHECK_AGAIN_S * 2 ** min(self._bars[host], 9), LONGEST_BAR_S)
            self._barred_until[host] = time.monotonic() + pause_s + turn * CHECK_AGAIN_S
        self._bars.update(hosts)

    def pardon(self, hosts: list[str]) -> None:
        for host in hosts:
            del self._bars[host]

    def call(self) -> list[str]:
        return _awake(self.at_work)

    def with_returned(self) -> list[str]:
        """Give the hosts at work, and those left out that now answer and pass their checks."""
        recent = time.monotonic() - CHECK_AGAIN_S
        awake = _awake(self._unbarred(self.left_out))
        if due := [host for host in awake if self._checked.get(host, recent) <= recent]:
            told = describe_problems({host: self.found[host] for host in due})
            # p's host too, since it could not log in to them while they were away.
            self._check([*due, self.p_host], {host: self.found[host] for host in self.at_work})
            self._checked |= {host: time.monotonic() for host in due if self.found[host].problems}
            if (problems := describe_problems({host: self.found[host] for host in due})) not in (
                "",
                told,
            ):
                note(f"These hosts answer, but cannot be taken back:\n{problems}")
        return [host for host in self._rig.hosts if host in self.at_work or host in self._fit(due)]

    def regroup(self, answering: list[str] | None, *, thoroughly: bool) -> None:
        """Settle who works next: those known to be `answering`, or else whoever does now."""
        if thoroughly and (problems := self.check_all()):
            note(f"These hosts are not ready:\n{problems}")
        end = time.monotonic() + NO_HOSTS_S
        while not (hosts := self._fit(answering or _awake(self._fit(self._rig.hosts)))):
            if time.monotonic() > end:
                raise UserError(f"no host has been ready for {NO_HOSTS_S:g} s. Check the network.")
            time.sleep(LOOK_EVERY_S)
            self._barred_until.clear()  # with no other host, any is worth a try
            self.check_all()
            answering = None
        self.at_work = hosts

    def _check(self, hosts: list[str], known: dict[str, Checked]) -> None:
        found = check_hosts(self._rig, self._args, self.p_host, hosts, known, first=not self.found)
        self.found |= {
            host: each for host, each in found.items() if each.facts or host not in known
        }

    def _fit(self, hosts: list[str]) -> list[str]:
        return [host for host in self._unbarred(hosts) if not self.found[host].problems]

    def _unbarred(self, hosts: list[str]) -> list[str]:
        return [host for host in hosts if self._barred_until.get(host, 0) <= time.monotonic()]


def _awake(hosts: list[str]) -> list[str]:
    return [host for host, up in remote.on_each(remote.answers, hosts).items() if up]
