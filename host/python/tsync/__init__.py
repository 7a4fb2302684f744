"""Record a KVM host's and its guests' kernel traces, and read them as one timeline in host time."""

from tsync._native import Error, Event, Machine
from tsync._session import Session, State, Status, record
from tsync._trace import Trace, open

__all__ = ["Error", "Event", "Machine", "Session", "State", "Status", "Trace", "open", "record"]
