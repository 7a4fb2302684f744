"""Reading a recording."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Literal, Union

from tsync import _native
from tsync._native import Event, Machine

if TYPE_CHECKING:
    import pandas

OneOrMore = Union[str, int, Iterable[Union[str, int]]]


def _listed(given: OneOrMore) -> list[str]:
    return [str(given)] if isinstance(given, (str, int)) else [str(item) for item in given]


def _selection(
    start: int | None, end: int | None, machine: OneOrMore, cpu: OneOrMore, task: OneOrMore, events: OneOrMore
) -> _native.Selection:
    first, last = -(2**63) if start is None else start, 2**63 - 1 if end is None else end
    cpus = [int(number) for number in _listed(cpu)]
    return _native.Selection(first, last, _listed(machine), cpus, _listed(task), _listed(events))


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
        start: int | None = None,
        end: int | None = None,
    ) -> Iterator[Event]:
        """The named events, or all, from `start` to `end` inclusive. Lost events always come too."""
        return self._open().events(_selection(start, end, machine, cpu, task, events))

    def table(
        self,
        *events: str,
        machine: OneOrMore = (),
        cpu: OneOrMore = (),
        task: OneOrMore = (),
        start: int | None = None,
        end: int | None = None,
    ) -> pandas.DataFrame:
        """The same events as a pandas table, with a column for each field."""
        from tsync._table import to_frame  # pandas is optional, and slow to import

        return to_frame(self._open().columns(_selection(start, end, machine, cpu, task, events)))

    def analyze(
        self,
        kind: Literal["steal", "exits", "stalls", "wakeups", "io"],
        *,
        top: int = 10,
        task: OneOrMore = (),
        start: int | None = None,
        end: int | None = None,
    ) -> dict[str, Any]:
        """What `tsync-host analyze KIND --json` prints."""
        result: dict[str, Any] = json.loads(
            self._open().analyze(kind, _selection(start, end, (), (), task, ()), top)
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
