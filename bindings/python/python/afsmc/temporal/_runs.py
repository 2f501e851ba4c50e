"""A client of the runs on a cluster."""

import asyncio
import json
import uuid
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.workflowservice.v1 import DeleteWorkflowExecutionRequest
from temporalio.client import (
    Client,
    WithStartWorkflowOperation,
    WorkflowExecutionStatus,
    WorkflowHandle,
    WorkflowQueryRejectedError,
    WorkflowUpdateFailedError,
)
from temporalio.common import QueryRejectCondition, WorkflowIDConflictPolicy
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError, RPCStatusCode

from .._json import Key, Record, key_text, line_text
from .._machine import Machine
from ..errors import Busy, InvalidInput, UnknownKey
from . import _messages as messages
from ._messages import Input, Receipt, Start
from ._workflow import RunWorkflow

# In seconds. Together they outlast a workflow task that times out, which takes ten.
_PAUSES = [0.05, 0.2, 0.5, 1, 2, 4, 8]


class Runs:
    """Reaches a machine's runs as a `Host` would. A call waits while no `Worker` is running."""

    def __init__(self, client: Client, machine: Machine, *, task_queue: str | None = None) -> None:
        self._client, self._definition = client, machine._definition
        self._queue = task_queue or messages.default_queue(machine.name)

    async def send(
        self, key: Key, event: str, /, *, idempotency_key: str | None = None, **fields: Any
    ) -> list[Record]:
        """Sends an event to a run, which its first event starts. See `Host.send`."""
        return await self.feed(key, dict(event=event, **fields), idempotency_key=idempotency_key)

    async def feed(
        self, key: Key, line: Mapping[str, Any], *, idempotency_key: str | None = None
    ) -> list[Record]:
        """The same for any input line but a `wait`."""
        # In one order, so that it is known again however it is spelt.
        text = json.dumps(json.loads(line_text(line)), sort_keys=True)
        if len(text) > messages.MAX_INPUT_BYTES:
            raise InvalidInput(f"an input has at most {messages.MAX_INPUT_BYTES >> 10} KiB")
        if idempotency_key is not None and not 1 <= len(idempotency_key.encode()) <= 255:
            raise InvalidInput("an idempotency key has from 1 to 255 bytes")
        is_event, flaw = self._definition.read(key_text(key), text)
        # Temporal knows an update again only within one history, so every input gets a token.
        sent = Input(text, idempotency_key or uuid.uuid4().hex)
        with _translated(flaw):
            receipt = await _when_ready(lambda: self._update(key, sent, may_start=is_event))
        if receipt.invalid is not None:
            raise InvalidInput(receipt.invalid, json.dumps(receipt.records))
        return list(receipt.records)

    async def _update(self, key: Key, sent: Input, *, may_start: bool) -> Receipt:
        if not may_start:
            handle = self._handle(key)
            receipt: Receipt = await handle.execute_update("feed", sent, result_type=Receipt)
            return receipt
        start = WithStartWorkflowOperation(
            RunWorkflow.run,
            Start(key_text(key)),
            id=self.workflow_id(key),
            task_queue=self._queue,
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
        )
        started: Receipt = await self._client.execute_update_with_start_workflow(
            "feed", sent, start_workflow_operation=start, result_type=Receipt
        )
        return started

    async def get(self, key: Key) -> dict[str, Any]:
        """Where a run stands, or `UnknownKey`."""
        handle, closed = self._handle(key), QueryRejectCondition.NOT_OPEN
        while True:
            with _translated():
                try:
                    run = await handle.query(RunWorkflow.get, reject_condition=closed)
                except WorkflowQueryRejectedError as rejection:
                    if rejection.status != WorkflowExecutionStatus.CONTINUED_AS_NEW:
                        raise
                    run = None
            if run is not None:
                return run
            await asyncio.sleep(0.05)  # Its next history is still being loaded.

    async def migrate(self, key: Key) -> None:
        """Has a run continue as new once it is at rest, with the workers' machine if that fits."""
        with _translated():
            await self._handle(key).signal(RunWorkflow.migrate)

    async def erase(self, key: Key) -> None:
        """Ends a run, and has the server delete each of its histories."""
        handle, run_ids = self._handle(key), []
        with _translated():
            await handle.terminate("erased")
            run_id = (await handle.describe()).run_id
        # The namespace's retention may have removed the older ones.
        with suppress(UnknownKey), _translated():
            while run_id:
                earlier = self._client.get_workflow_handle(handle.id, run_id=run_id)
                first = await anext(earlier.fetch_history_events(page_size=1))
                run_ids.append(run_id)
                run_id = (
                    first.workflow_execution_started_event_attributes.continued_execution_run_id
                )
        for run_id in run_ids:
            execution = WorkflowExecution(workflow_id=handle.id, run_id=run_id)
            await self._client.workflow_service.delete_workflow_execution(
                DeleteWorkflowExecutionRequest(
                    namespace=self._client.namespace, workflow_execution=execution
                )
            )

    def workflow_id(self, key: Key) -> str:
        """By which Temporal's own tools know a run."""
        return f"{self._queue}/{key_text(key)}"

    def _handle(self, key: Key) -> WorkflowHandle[Any, Any]:
        return self._client.get_workflow_handle(self.workflow_id(key))


async def _when_ready(update: Callable[[], Awaitable[Receipt]]) -> Receipt:
    """The server drops an update whose workflow task fails. Its token makes another try safe."""
    for pause in _PAUSES:
        try:
            return await update()
        except RPCError as failure:
            if failure.status != RPCStatusCode.FAILED_PRECONDITION:
                raise
        await asyncio.sleep(pause)
    return await update()


@contextmanager
def _translated(flaw: str | None = None) -> Iterator[None]:
    try:
        yield
    except WorkflowUpdateFailedError as failure:
        if isinstance(failure.cause, ApplicationError) and failure.cause.type == messages.BUSY:
            raise Busy(failure.cause.message) from None
        raise
    except (RPCError, WorkflowQueryRejectedError) as failure:
        if isinstance(failure, RPCError) and failure.status != RPCStatusCode.NOT_FOUND:
            raise
        if flaw:
            raise InvalidInput(flaw) from None
        raise UnknownKey("there is no run with this key") from failure
