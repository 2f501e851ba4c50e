"""The desk's machine, and its ops. A real shop would call its own services here."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import afsmc

machine = afsmc.Machine.open(Path(__file__).with_name("support.afsm"))
model = afsmc.Model(encoders=["sentence-transformers/all-MiniLM-L6-v2"])

PRICES = {"c42": 40, "c43": 250}
# An op runs at least once, so each is kept under its id: a second time changes nothing.
receipts: dict[str, dict[str, str]] = defaultdict(dict)
outbox: dict[str, dict[str, str]] = defaultdict(dict)


async def tracking() -> str:
    return "with the courier"


async def refundable() -> int:
    customer = afsmc.current_op().key
    return 0 if receipts[customer] else PRICES.get(customer, 0)


async def refund(euros: int) -> str:
    op = afsmc.current_op()
    return receipts[op.key].setdefault(op.id, f"receipt {op.key}/{op.id}")


async def tell(text: str) -> None:
    op = afsmc.current_op()
    outbox[op.key][op.id] = text
    print(f"to {op.key}: {text}", flush=True)


def page(text: str) -> None:
    print(f"to the staff, about {afsmc.current_op().key}: {text}", flush=True)


ops: dict[str, Callable[..., Any]] = {
    op.__name__: op for op in (tracking, refundable, refund, tell, page)
}
