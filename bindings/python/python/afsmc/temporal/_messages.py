"""What a client, a workflow and its activities tell each other. Histories keep these."""

from dataclasses import dataclass, field
from typing import Any

LOAD, CARRY_OUT, ASK = "afsmc.load", "afsmc.carry_out", "afsmc.ask"
BUSY = "Busy"

# A server takes 2 MB in one payload. An input may come back in several records.
MAX_INPUT_BYTES = 256 << 10
MAX_STATE_BYTES = 1_500_000


def default_queue(machine: str) -> str:
    return f"afsmc-{machine}"


@dataclass
class Input:
    line: str
    token: str


@dataclass
class Receipt:
    """What has become of an input."""

    token: str
    digest: str
    records: list[dict[str, Any]] = field(default_factory=list)
    invalid: str | None = None


@dataclass
class Saved:
    """A run, with the machine that it is a run of."""

    table: str
    snapshot: str | None = None


@dataclass
class Start:
    """A new run has only its key. The rest is for continuing as new."""

    key: str
    saved: Saved | None = None
    born_micros: int | None = None
    receipts: list[Receipt] = field(default_factory=list)


@dataclass
class Setup:
    """What a workflow takes from a worker. It is in the history, so any worker can replay it."""

    saved: Saved
    heartbeat_seconds: float
    max_history: int


@dataclass
class Outcome:
    """An op's value as JSON, or why it has failed."""

    text: str
    has_failed: bool


@dataclass
class Asked:
    id: int
    probe: str
    args: str
