"""Many runs by key, in one file."""

import asyncio
import itertools
import json
import logging
from collections.abc import AsyncIterator, Mapping, Sequence
from datetime import timedelta
from os import PathLike
from typing import Any, Self

from . import _models, _native
from ._json import Key, Record, bare_text, key_text, line_text, read_records
from ._machine import Machine
from ._ops import Functions, Ops, Threads
from .errors import Error, Stopped

log = logging.getLogger("afsmc")
PAGE = 256


class Host:
    """A run for each key, on the real clock, as in `afsmc host`. It runs inside `async with`.

    `ops` has a plain or an `async` function for each op that is to be carried out. It gets the op's
    fields by name, what it returns is a call's value, and an exception is a failure. `model` is the
    command's default unless given. `root` and `forget` are the command's options of those names.
    """

    def __init__(
        self,
        machine: Machine,
        *,
        store: str | PathLike[str],
        ops: Functions | None = None,
        model: _models.AnyModel | None = None,
        root: str | PathLike[str] | None = None,
        forget: Sequence[str] = (),
    ) -> None:
        self._definition, self._store, self._root = machine._definition, store, root
        self._forget = [forget] if isinstance(forget, str) else list(forget)
        self._ops = Ops(self._definition, ops)
        self._model = _models.Model() if model is None else model
        self._running: _native.Host | None = None
        self._tickets = itertools.count()
        self._senders: dict[int, asyncio.Future[str]] = {}
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._cancelled: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> Self:
        if self._running:
            raise Error("the host is running already")
        self._loop, self._threads = asyncio.get_running_loop(), Threads()
        self._caller = _models.LoopCaller(self._loop, self._threads)
        self._running = host = await asyncio.to_thread(
            _native.Host,
            self._definition,
            self._store,
            list(self._ops.functions),
            self._root,
            self._forget,
            lambda definition: _models.load(definition, self._model, self._caller),
        )
        self._loop.add_reader(host.fileno(), self._hear, host)
        return self

    async def __aexit__(self, *failure: object) -> None:
        """Applies what has been sent. Unfinished ops are cancelled, and stay in the store."""
        host, self._running = self._host, None
        try:
            await asyncio.to_thread(host.stop)
        finally:
            self._loop.remove_reader(host.fileno())
            self._hear(host)
            self._caller.cancel()
            for ticket in list(self._tasks):
                self._cancel(ticket)
            self._threads.close()
        await asyncio.gather(*self._cancelled, return_exceptions=True)

    async def send(
        self, key: Key, event: str, /, *, idempotency_key: str | None = None, **fields: Any
    ) -> list[Record]:
        """Sends an event to a run, which its first event starts.

        It gives the records once they are on disk and the run's probes have answered, and does not
        wait for ops. Sent again with the same `idempotency_key`, an input is applied once.
        """
        return await self.feed(key, dict(event=event, **fields), idempotency_key=idempotency_key)

    async def feed(
        self, key: Key, line: Mapping[str, Any], *, idempotency_key: str | None = None
    ) -> list[Record]:
        """The same for any input line but a `wait`."""
        host, ticket = self._host, next(self._tickets)
        if asyncio.get_running_loop() is not self._loop:
            raise Error("a host is used on the event loop that has started it")
        host.send(ticket, key_text(key), line_text(line), idempotency_key)
        self._senders[ticket] = future = self._loop.create_future()
        return read_records(await future)

    async def get(self, key: Key) -> dict[str, Any]:
        """Where a run stands, as in `afsmc runs`, or `UnknownKey`."""
        run: dict[str, Any] = json.loads(await asyncio.to_thread(self._host.get, key_text(key)))
        return run

    async def runs(
        self, *, state: str | None = None, idle: timedelta | str | None = None
    ) -> AsyncIterator[dict[str, Any]]:
        """The runs in the order of their keys: all, or those in a state, or idle for so long."""
        span, after = None if idle is None else bare_text(idle), None
        while True:
            page = json.loads(await asyncio.to_thread(self._host.list, state, span, after, PAGE))
            after = page[-1]["key"] if len(page) == PAGE else None
            for run in page:
                yield run
            if after is None:
                return

    async def records(self, key: Key, *, first_step: int = 0) -> list[Record]:
        """A run's history."""
        return read_records(await asyncio.to_thread(self._host.records, key_text(key), first_step))

    async def erase(self, key: Key) -> None:
        """Removes a run with its records and notes, and cancels its ops."""
        await asyncio.to_thread(self._host.erase, key_text(key))

    @property
    def _host(self) -> _native.Host:
        if self._running is None:
            raise Stopped("a host runs only inside `async with`")
        return self._running

    def _hear(self, host: _native.Host) -> None:
        for kind, ticket, news in host.take_news():
            if kind == "settled":
                self._settle(self._senders.pop(ticket), news)
            elif kind == "start":
                self._tasks[ticket] = self._loop.create_task(self._work(host, ticket, str(news)))
            elif kind == "cancel":
                self._cancel(ticket)
            else:
                log.warning("%s", news)

    @staticmethod
    def _settle(sender: asyncio.Future[str], news: str | Exception) -> None:
        if sender.cancelled():
            return
        if isinstance(news, str):
            sender.set_result(news)
        else:
            sender.set_exception(news)

    async def _work(self, host: _native.Host, ticket: int, request: str) -> None:
        host.finish(ticket, *await self._ops.carry_out(request, self._threads))
        self._tasks.pop(ticket, None)

    def _cancel(self, ticket: int) -> None:
        if task := self._tasks.pop(ticket, None):
            task.cancel()
            self._cancelled.add(task)
            task.add_done_callback(self._cancelled.discard)
