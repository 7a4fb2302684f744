"""Reading a recording."""

from __future__ import annotations

import datetime
import json
import operator
import os
import warnings
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Literal, Union

from tsync import _native
from tsync._native import Event, Machine

if TYPE_CHECKING:
    import pandas

OneOrMore = Union[str, int, Iterable[Union[str, int]]]
#: An int is a `ts`, a float is seconds as `report` prints them, and text is any time that the commands take.
When = Union[int, float, str, datetime.datetime, None]


def _listed(given: OneOrMore) -> list[str]:
    return [str(given)] if isinstance(given, (str, int)) else [str(item) for item in given]


class Trace:
    """A host's and its guests' traces. Iterating gives every event, in host time."""

    def __init__(self, native: _native.Trace) -> None:
        self._native: _native.Trace | None = native
        #: The host comes first; `cpus` and `long_size` are its.
        self.machines: list[Machine] = native.machines()
        self.cpus: int = self.machines[0].cpus
        self.long_size: int = self.machines[0].long_size
        self.unit: Literal["ns", "cycles"] = "ns" if native.in_nanoseconds() else "cycles"

    def _open(self) -> _native.Trace:
        if self._native is None:
            raise ValueError("the trace is closed")
        return self._native

    def _ts(self, when: When, machines: list[str], side: int) -> int:
        if when is None:
            return (-(2**63), 2**63 - 1)[side]
        if isinstance(when, datetime.datetime):
            when = when.isoformat()
        if isinstance(when, (str, float)):
            return self._open().time_of(when if isinstance(when, str) else f"{when:.9f}", machines)[side]
        ts = operator.index(when)
        first, last = self._open().span()
        if self.unit == "ns" and 0 < ts < first and first // 10**9 <= ts <= last // 10**9 + 1:
            raise ValueError(f"{ts} would be nanoseconds, long before the recording; for seconds, write {ts}.0")
        return ts

    def _selection(
        self, start: When, end: When, machine: OneOrMore, cpu: OneOrMore, task: OneOrMore, events: OneOrMore
    ) -> _native.Selection:
        machines = _listed(machine)
        asked = self._ts(start, machines, 0), self._ts(end, machines, 1)
        if start is not None or end is not None:
            first, last = self._open().span()
            if asked[0] > last or asked[1] < first:
                warnings.warn(
                    f"no event lies in that range; ts runs from {first} to {last} {self.unit}", stacklevel=3
                )
        cpus = [int(number) for number in _listed(cpu)]
        return _native.Selection(*asked, machines, cpus, _listed(task), _listed(events))

    @property
    def shortfalls(self) -> list[str]:
        """What is known to be missing, and the damage that reading has met so far."""
        return self._open().shortfalls()

    def events(
        self,
        *events: str,
        machine: OneOrMore = (),
        cpu: OneOrMore = (),
        task: OneOrMore = (),
        start: When = None,
        end: When = None,
    ) -> Iterator[Event]:
        """The named events, or all, from `start` to `end` inclusive. Lost events always come too.

        A time is an int, which is a `ts` in nanoseconds; a float, which is seconds; a datetime; or text
        as the commands take it, such as "+1.5s".
        """
        return self._open().events(self._selection(start, end, machine, cpu, task, events))

    def table(
        self,
        *events: str,
        machine: OneOrMore = (),
        cpu: OneOrMore = (),
        task: OneOrMore = (),
        start: When = None,
        end: When = None,
    ) -> pandas.DataFrame:
        """The same events as a pandas table, with a column for each field."""
        from tsync._table import to_frame  # pandas is optional, and slow to import

        return to_frame(self._open().columns(self._selection(start, end, machine, cpu, task, events)))

    def analyze(
        self,
        kind: str,
        *,
        top: int = 10,
        machine: OneOrMore = (),
        task: OneOrMore = (),
        start: When = None,
        end: When = None,
    ) -> dict[str, Any]:
        """What `tsync-host analyze KIND --json` prints."""
        result: dict[str, Any] = json.loads(
            self._open().analyze(kind, self._selection(start, end, machine, (), task, ()), top)
        )
        return result

    def why(
        self,
        *,
        guest: str = "",
        task: OneOrMore = (),
        at: str = "",
        top: int = 10,
        machine: OneOrMore = (),
        start: When = None,
        end: When = None,
    ) -> dict[str, Any]:
        """What `tsync-host why --json` prints."""
        result: dict[str, Any] = json.loads(
            self._open().why(self._selection(start, end, machine, (), task, ()), guest, at, top)
        )
        return result

    def close(self) -> None:
        """The files are let go once no event or iterator needs them."""
        self._native = None

    def __iter__(self) -> Iterator[Event]:
        return self.events()

    def __enter__(self) -> Trace:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open(*paths: str | os.PathLike[str]) -> Trace:
    """Opens a recording's folder, or trace.dat files in any order."""
    return Trace(_native.Trace([os.fsencode(path) for path in paths]))
