"""Durable turns a second from Python: `afsmc.Host`, and LangGraph with its SQLite checkpointer.

pip install bindings/python -r bench/python/requirements.txt && python bench/python/turns.py
"""

import argparse
import asyncio
import itertools
import sqlite3
import statistics
import tempfile
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, TypedDict

import afsmc
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import StateGraph
from langgraph.graph.state import CompiledStateGraph

DESK = Path(__file__).parents[1] / "host/desk.afsm"
BODY = "Where is my order? It should have come on Monday."
KEYS = 500
FULL = "PRAGMA synchronous = FULL"


class Desk(TypedDict, total=False):
    body: str
    messages: int
    last: str


def graph(saver: SqliteSaver | AsyncSqliteSaver) -> CompiledStateGraph:
    """One node that does what the machine does, less its timer and its op."""

    def take(state: Desk) -> Desk:
        return {"messages": state.get("messages", 0) + 1, "last": state["body"]}

    async def take_async(state: Desk) -> Desk:
        return take(state)

    builder = StateGraph(Desk)
    builder.add_node("take", take if isinstance(saver, SqliteSaver) else take_async)
    return builder.set_entry_point("take").compile(checkpointer=saver)


def thread(key: str) -> dict[str, Any]:
    return {"configurable": {"thread_id": key}}


def keys_of(sender: int, senders: int) -> "itertools.cycle[str]":
    return itertools.cycle(f"c{number}" for number in range(sender, KEYS, senders))


async def rate(turn: Callable[[str], Awaitable[Any]], senders: int, seconds: float) -> float:
    """Each sender waits for one turn before it sends the next."""

    async def send(sender: int) -> int:
        keys, turns = keys_of(sender, senders), 0
        while time.perf_counter() < start + seconds:
            await turn(next(keys))
            turns += 1
        return turns

    await turn("warm")
    start = time.perf_counter()
    turns = sum(await asyncio.gather(*map(send, range(senders))))
    return turns / (time.perf_counter() - start)


def ours(path: Path, senders: int, seconds: float) -> float:
    async def main() -> float:
        async with afsmc.Host(afsmc.Machine.open(DESK), store=path) as host:
            return await rate(lambda key: host.send(key, "message", body=BODY), senders, seconds)

    return asyncio.run(main())


def with_tasks(durability: str, path: Path, senders: int, seconds: float) -> float:
    async def main() -> float:
        async with AsyncSqliteSaver.from_conn_string(str(path)) as saver:
            await saver.conn.execute(FULL)
            turn = partial(graph(saver).ainvoke, {"body": BODY}, durability=durability)
            return await rate(lambda key: turn(thread(key)), senders, seconds)

    return asyncio.run(main())


def with_threads(durability: str, path: Path, senders: int, seconds: float) -> float:
    def send(sender: int) -> int:
        keys, turns = keys_of(sender, senders), 0
        while time.perf_counter() < start + seconds:
            turn(thread(next(keys)))
            turns += 1
        return turns

    with closing(sqlite3.connect(path, check_same_thread=False)) as connection:
        connection.execute(FULL)
        turn = partial(graph(SqliteSaver(connection)).invoke, {"body": BODY}, durability=durability)
        turn(thread("warm"))
        start = time.perf_counter()
        with ThreadPoolExecutor(senders) as pool:
            turns = sum(pool.map(send, range(senders)))
        return turns / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description="Durable turns a second, from Python")
    parser.add_argument("--seconds", type=float, default=1.0, help="for each measurement")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", default=".", help="on the disk that is to be measured")
    args = parser.parse_args()

    sides: dict[str, Callable[[Path, int, float], float]] = {"afsmc": ours}
    for durability in ["sync", "exit"]:
        sides[f"LangGraph, {durability}, threads"] = partial(with_threads, durability)
        sides[f"LangGraph, {durability}, tasks"] = partial(with_tasks, durability)
    for senders in [1, 100]:
        rates: dict[str, list[float]] = {name: [] for name in sides}
        for _, name in itertools.product(range(args.rounds), sides):
            with tempfile.TemporaryDirectory(dir=args.folder) as folder:
                rates[name].append(sides[name](Path(folder, "runs.db"), senders, args.seconds))
        for name, found in rates.items():
            median = statistics.median(found)
            lead = statistics.median(rates["afsmc"]) / median
            spread = f"({min(found):.0f} to {max(found):.0f})"
            print(f"{senders:3} senders  {name:26} {median:7.0f}/s {spread:18} {lead:5.1f}x")


if __name__ == "__main__":
    main()
