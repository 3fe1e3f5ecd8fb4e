"""Ranks agreeing with each other, before the frames and after them."""

import json
import socket
import time
from collections import Counter
from collections.abc import Callable
from typing import Any, TypeVar

from mvmpi.errors import Refusal, UserError, describe
from mvmpi.node.post import Post

T = TypeVar("T")


class Crew(Post):
    def collect(self, value: Any, within: float | None = None) -> list[Any]:
        """Give the lead every rank's JSON value, or None where none came `within` seconds."""
        if not self.leads:
            self.send(self.lead, json.dumps(value).encode())
            return []
        ranks = self.followers
        if within:
            end, hoped = time.monotonic() + within, [r for r in ranks if not self.is_lost(r)]
            self.wait(lambda: time.monotonic() > end or all(self._mail[r] for r in hoped), "ranks")
            ranks = [rank for rank in ranks if self._mail[rank]]
        values = {rank: json.loads(self.receive(rank)) for rank in ranks} | {self.rank: value}
        return [values.get(rank) for rank in range(self.size)]

    def tell(self, value: T) -> T:
        """Give every rank the lead's JSON value."""
        return self.deal([value] * self.size)

    def deal(self, values: list[T]) -> T:
        """Give each rank its own one of the lead's JSON values."""
        if not self.leads:
            return json.loads(self.receive(self.lead))
        for rank in self.followers:
            self.send(rank, json.dumps(values[rank]).encode())
        return values[self.rank]

    def share(self, value: Any) -> list[Any]:
        """Give every rank every rank's JSON value."""
        return self.tell(self.collect(value))

    def introduce(self) -> None:
        """Learn every rank's host, for messages to name."""
        self.hosts = dict(enumerate(self.share(socket.gethostname())))

    def together(self, work: Callable[[], T]) -> T:
        """Do some set-up on every rank, and go on only if it went well on all."""
        fault = ""
        try:
            result = work()
        except Exception as error:
            fault = describe(error)
        self.in_touch()
        faults = self.collect(fault)
        first = next(filter(None, faults), "")
        if self.tell(bool(first)):
            ranks = [rank for rank, text in enumerate(faults) if text == first]
            raise Refusal(first and f"{self.name(*ranks)}: {first}")
        return result

    def agree(self, mine: dict[str, Any], remedy: str = "Give every rank the same.") -> None:
        """Refuse to go on unless every rank has these values."""
        everyone = self.collect(mine)

        def check() -> None:
            for name in mine if everyone else ():
                values = [json.dumps(each.get(name)) for each in everyone]
                ((usual, _),) = Counter(values).most_common(1)
                if odd := [rank for rank, value in enumerate(values) if value != usual]:
                    raise UserError(
                        f"the ranks disagree on the {name}: {self.name(*odd)} has "
                        f"{values[odd[0]]}, but {self.name(values.index(usual))} has {usual}. "
                        + remedy
                    )

        self.together(check)
