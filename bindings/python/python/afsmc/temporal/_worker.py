"""A worker, with the activities that carry out ops and answer probes."""

import asyncio
import json
import logging
from collections.abc import Awaitable
from contextlib import AsyncExitStack
from datetime import timedelta
from typing import Any, Self, TypeVar

from temporalio import activity, worker
from temporalio.client import Client

from .. import _models, _native
from .._json import encode
from .._machine import Machine
from .._ops import Functions, Ops, Threads
from ..errors import Error
from . import _messages as messages
from ._messages import Asked, Outcome, Saved, Setup
from ._workflow import RunWorkflow

log = logging.getLogger("afsmc")
T = TypeVar("T")


class Worker:
    """Works on a machine's runs inside `async with`. Start as many as you like, anywhere.

    `ops` and `model` are as for `Host`. What a worker was doing goes to another once it has been
    silent for `heartbeat_timeout`. A workflow continues as new after `max_history` events. Further
    options go to Temporal's own `Worker`.
    """

    def __init__(
        self,
        client: Client,
        machine: Machine,
        *,
        ops: Functions | None = None,
        model: _models.AnyModel | None = None,
        task_queue: str | None = None,
        heartbeat_timeout: timedelta = timedelta(seconds=10),
        max_history: int = 1_000,
        **options: Any,
    ) -> None:
        self._definition, self._table = machine._definition, machine._definition.to_built()
        if self._definition.uses_std:
            raise Error("the ops of `use std` need a store, so this machine needs a `Host`")
        if len(encode(self._table)) > messages.MAX_STATE_BYTES // 2:
            raise Error("this machine, with its examples, is too large for a workflow's history")
        self._client, self._queue = client, task_queue or messages.default_queue(machine.name)
        self._ops = Ops(self._definition, ops)
        self._model = _models.Model() if model is None else model
        self._heartbeat, self._max_history = heartbeat_timeout, max(max_history, 20)
        self._options: dict[str, Any] = {
            "max_concurrent_activities": 1_000,
            "max_heartbeat_throttle_interval": heartbeat_timeout / 4,
            "sticky_queue_schedule_to_start_timeout": heartbeat_timeout,
            **options,
        }

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            # A question's thread may wait for a function's, so they share no pool.
            self._threads, self._askers = Threads(), Threads()
            stack.callback(self._threads.close)
            stack.callback(self._askers.close)
            self._caller = _models.LoopCaller(asyncio.get_running_loop(), self._threads)
            stack.callback(self._caller.cancel)
            self._models = await asyncio.to_thread(self._load_models)
            inner = worker.Worker(
                self._client,
                task_queue=self._queue,
                workflows=[RunWorkflow],
                activities=[self._load, self._carry_out, self._ask],
                **self._options,
            )
            await stack.enter_async_context(inner)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *failure: Any) -> None:
        await self._stack.__aexit__(*failure)

    async def run(self) -> None:
        """Works until it is cancelled."""
        async with self:
            await asyncio.Event().wait()

    def _load_models(self) -> _native.Models | None:
        model = None if self._model == "none" else self._model
        return _models.load(self._definition, model, self._caller)

    @activity.defn(name=messages.LOAD)
    async def _load(self, saved: Saved | None) -> Setup:
        saved = await asyncio.to_thread(self._adopt, saved) if saved else Saved(self._table)
        return Setup(saved, self._heartbeat.total_seconds(), self._max_history)

    def _adopt(self, saved: Saved) -> Saved:
        """Moves a run to this worker's machine, if it fits."""
        if saved.table == self._table:
            return saved
        try:
            return Saved(
                self._table, _native.Session(self._definition, None, saved.snapshot).suspend()
            )
        except Error as misfit:
            log.warning("%s stays with its old machine: %s", activity.info().workflow_id, misfit)
            return saved

    @activity.defn(name=messages.CARRY_OUT)
    async def _carry_out(self, request: str) -> Outcome | None:
        if json.loads(request)["op"] not in self._ops.functions:
            return None
        text, has_failed = await self._alive(self._ops.carry_out(request, self._threads))
        if len(text) > messages.MAX_INPUT_BYTES:
            return Outcome(f"its result has more than {messages.MAX_INPUT_BYTES >> 10} KiB", True)
        return Outcome(text, has_failed)

    @activity.defn(name=messages.ASK)
    async def _ask(self, asked: Asked) -> str | None:
        # Loaded models answer one question at a time. A function need not.
        models = self._load_models() if callable(self._model) else self._models
        if models is None:
            return None
        try:
            ask = self._askers.call(models.ask, asked.id, asked.probe, asked.args)
            return str(await self._alive(ask))
        except Error as failure:
            return encode({"answer": asked.probe, "error": str(failure)})

    async def _alive(self, work: Awaitable[T]) -> T:
        """Sends heartbeats meanwhile. A cancellation also comes by way of them."""

        async def beat() -> None:
            while True:
                await asyncio.sleep(self._heartbeat.total_seconds() / 4)
                activity.heartbeat()

        beating = asyncio.create_task(beat())
        try:
            return await work
        finally:
            beating.cancel()
