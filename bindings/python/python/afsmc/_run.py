"""One run on a virtual clock."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from . import _native
from ._json import Record, line_text, read_records
from ._models import Caller
from .errors import StepError


class Run:
    """A run whose clock moves only in `wait`, for tests and control loops. See `Machine.start`.

    Each input gives the records that it has led to, and those have its ops. One that is invalid
    raises `InvalidInput`, and one that faults raises `Fault`; the run goes on after either.
    """

    def __init__(self, session: _native.Session, caller: Caller) -> None:
        self._session = session
        self._caller = caller
        self.first_records: list[Record] = read_records(session.take_records())
        """Those of the start. After `resume`, the first says where the run stands."""
        self._last = self.first_records[-1]
        caller.raise_interruption()

    def send(self, event: str, /, **fields: Any) -> list[Record]:
        return self.feed(dict(event=event, **fields))

    def wait(self, duration: timedelta | str) -> list[Record]:
        """Moves the clock, and fires each timer on the way. It does not sleep."""
        return self.feed({"wait": duration})

    def answer(self, probe: str, /, **fields: Any) -> list[Record]:
        """Answers a probe in a model's place: `run.answer("topic", choice="a", confidence=0.9)`."""
        return self.feed(dict(answer=probe, **fields))

    def reply(self, call: str, /, value: Any = None, *, error: str | None = None) -> list[Record]:
        """Replies to the call with this id, or to the oldest open call of this op."""
        return self.feed({"reply": call, "value": value, "error": error})

    def feed(self, line: Mapping[str, Any]) -> list[Record]:
        """Takes any input line."""
        records: list[Record] = []
        try:
            records = read_records(self._session.feed(line_text(line)))
        except StepError as failure:
            records = failure.records
            raise
        finally:
            self._last = records[-1] if records else self._last
            # The records have them, and the session would keep them for ever.
            self._session.take_ops()
            self._caller.raise_interruption()
        return records

    @property
    def states(self) -> list[str]:
        """The active leaves."""
        return list(self._last["states"])

    @property
    def values(self) -> dict[str, Any]:
        """The `pub` values."""
        return dict(self._last["values"])

    @property
    def time(self) -> timedelta:
        """Since the start."""
        return timedelta(seconds=self._last["time"])

    @property
    def next_deadline(self) -> timedelta | None:
        """The time since the start at which the next timer fires."""
        micros = self._session.next_deadline
        return None if micros is None else timedelta(microseconds=micros)

    @property
    def finished(self) -> bool:
        """Whether it has reached a `final` state at the top."""
        return self._session.finished

    def is_in(self, state: str) -> bool:
        """Whether a state is active, a leaf or not."""
        return self._session.is_in(state)

    def suspend(self) -> str:
        """The run as a text for `Machine.resume`, without its notes and its conversation."""
        return self._session.suspend()

    def __repr__(self) -> str:
        return f"<afsmc.Run in {', '.join(self.states)}>"
