"""Recording."""

from __future__ import annotations

import enum
import json
import os
import time
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

from tsync import _native
from tsync._native import Error
from tsync._trace import Trace

_POLL_SECONDS = 0.005


class State(enum.IntEnum):
    NOT_FOUND = 0
    CONNECTING = 1
    CONFIGURED = 2
    TRACING = 3
    ENDED = 4
    CONNECTION_ERROR = 5
    FAILED = 6


class Status(NamedTuple):
    state: State
    message: str
    incomplete: bool
    saves: int


class Session:
    """One recording. As a context manager it traces while the block runs, and `trace()` reads the result."""

    def __init__(self, config: dict[str, Any]) -> None:
        self._handle = _native.create(json.dumps(config, default=os.fspath))
        weakref.finalize(self, _native.destroy, self._handle)

    @property
    def status(self) -> Status:
        state, message, incomplete, saves = _native.poll_state(self._handle)
        return Status(State(state), message, incomplete, saves)

    def _wait(self, enough: Callable[[Status], bool]) -> Status:
        while True:
            status = self.status
            if status.state > State.ENDED:
                raise Error(status.message)
            if status.state == State.NOT_FOUND:
                raise ValueError("the session is closed")
            if status.state == State.ENDED or enough(status):
                return status
            time.sleep(_POLL_SECONDS)

    def start(self) -> None:
        """Returns once every machine traces. Only a session with `deferred_start` needs it."""
        if self._wait(lambda status: status.state >= State.CONFIGURED).state == State.CONFIGURED:
            _native.start_tracing(self._handle)
        self._wait(lambda status: status.state == State.TRACING)

    def save(self) -> Trace:
        """Trips a flight recorder, and returns the next save."""
        number = self.status.saves + 1
        _native.save(self._handle)
        return self.trace(number)

    def stop(self) -> Status:
        """Returns once the files are finished."""
        _native.stop(self._handle)
        return self._wait(lambda _: False)

    def trace(self, save: int = 0) -> Trace:
        """Waits for the session's end or, given its number from 1, for a flight recorder's save."""
        self._wait(lambda status: 0 < save <= status.saves)
        native = _native.open_trace(self._handle, save)
        if native is None:
            raise Error(f"there is no such recording; the session has ended with {self.status.saves} saves")
        return Trace(native)

    def close(self) -> None:
        """Without `output`, this removes the files. Traces that are open stay readable."""
        _native.destroy(self._handle)

    def __enter__(self) -> Session:
        try:
            self._wait(lambda status: status.state >= State.CONFIGURED)
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        state = self.status.state
        if state == State.CONFIGURED:
            self.close()
        elif state != State.NOT_FOUND:
            self.stop()


def record(*guests: str | int | dict[str, Any], **settings: Any) -> Session:
    """Begins to record these guests. The settings are the keys of `tsync-host record --config`."""
    return Session({**settings, "guests": [*guests, *settings.get("guests", [])]} if guests else settings)
