"""A person's stop holds against all work that began before it."""

import asyncio
from dataclasses import dataclass

from kheperad.host import clock
from kheperad.host.stops import SHUTDOWN, LastStops, with_stop
from kheperad.rpc.messages import LONGEST_LEASE_S, Refused


@dataclass(frozen=True)
class Work:
    """What a request is part of."""

    name: str
    began: float
    declared: bool = False
    """By its client. If not, all that is known is its connection."""

    @classmethod
    def fresh(cls) -> "Work":
        return cls(f"at {clock.now()}", clock.now())


@dataclass
class _Holder:
    name: str
    work: Work
    heard: float
    told: bool = False


class Hold:
    def __init__(self, stops: LastStops) -> None:
        self.stops = stops
        self._time = asyncio.get_running_loop().time
        self._stepping: _Holder | None = None
        self._stopped: _Holder | None = None

    def stop(self, by: str) -> None:
        self.stops = with_stop(self.stops, by)
        if self._stepping and self._stepping.work.name != by:
            self._stopped = self._stepping
        self._stepping = None

    def check(self, work: Work) -> None:
        for by, when in self.stops.items():
            if by != work.name and when >= work.began:
                raise self._refusal("shut the daemon down" if by == SHUTDOWN else "stopped the robot")

    def check_holder(self, name: str, work: Work) -> None:
        """A loop that connects anew for each step always looks young, so it is known by its holder's name.

        A client that declares its work is told once. Any other is refused for as long as it keeps sending.
        """
        holder = self._stopped
        if holder is None or holder.name != name or holder.work.name == work.name:
            return
        if self._time() - holder.heard <= LONGEST_LEASE_S and not (holder.told and work.declared):
            holder.heard = self._time()
            raise self._refusal("stopped the robot")
        self._stopped = None

    def stepped(self, name: str, work: Work) -> None:
        self._stepping = _Holder(name, work, self._time())

    def step_answered(self) -> None:
        if self._stepping:
            self._stepping.heard = self._time()

    def step_refused(self, name: str) -> None:
        if self._stopped and self._stopped.name == name:
            self._stopped.told, self._stopped.heard = True, self._time()

    def released(self, name: str) -> None:
        if self._stepping and self._stepping.name == name:
            self._stepping = None

    @staticmethod
    def _refusal(deed: str) -> Refused:
        return Refused("stopped", f"an operator {deed} after this program began. To drive on, start it again.")
