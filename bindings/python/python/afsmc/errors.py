"""What the package raises."""

import json
from typing import Any


class Error(Exception):
    """Any failure of afsmc's own."""

    def __str__(self) -> str:
        return str(self.args[0]) if self.args else ""

    def _details(self) -> list[dict[str, Any]]:
        details: list[dict[str, Any]] = json.loads(self.args[1]) if len(self.args) > 1 else []
        return details


class CompileError(Error):
    """The source has errors. The message shows them as `afsmc check` does."""

    @property
    def findings(self) -> list[dict[str, Any]]:
        """As in `afsmc check --format json`."""
        return self._details()


class StepError(Error):
    """An input has gone wrong. The run goes on."""

    @property
    def records(self) -> list[dict[str, Any]]:
        """What it led to, if a run has heard of it."""
        return self._details()


class InvalidInput(StepError, ValueError):
    """An input does not fit the machine, or its key or its idempotency key is at fault."""


class Fault(StepError):
    """A step has been undone, or an op has failed and the machine has no `on error`."""


class UnknownKey(Error, LookupError):
    """There is no such run, and only an event starts one."""


class Busy(Error):
    """Too much is waiting. Nothing has been applied, so try again later."""


class StoreError(Error):
    """A store or a snapshot cannot be used. After a `send`, repeat it with its idempotency key."""


class Stopped(Error):
    """The host is not running."""
