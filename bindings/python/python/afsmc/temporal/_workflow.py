"""The workflow of one key. It only feeds a session, and starts what that asks for."""

import asyncio
import functools
import hashlib
import json
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ApplicationError

from .. import _native
from .._json import Record, encode, read_records
from ..errors import Fault, InvalidInput, StepError
from . import _messages as messages
from ._messages import Asked, Input, Outcome, Receipt, Saved, Setup, Start

# A sender is answered after so many records, even if its run goes on asking.
MAX_RECORDS = 100
# How many inputs are known by their tokens, and how many keep their records in the next history.
MAX_RECEIPTS, CARRIED_RECORDS = 1_000, 10
# An activity fails only with its worker. An op's own failure is a result, for the machine to judge.
RETRY = RetryPolicy(initial_interval=timedelta(seconds=0.1), maximum_interval=timedelta(seconds=10))

_definition = functools.lru_cache(maxsize=32)(_native.Definition.from_built)


@dataclass(eq=False)
class _Op:
    native: _native.Op
    fields: dict[str, Any]
    task: asyncio.Task[Outcome | None] | None = None


@dataclass
class _Question:
    line: int
    asked: Asked
    task: asyncio.Task[str | None] | None
    """None once it is known that no model answers it."""


# The step is deterministic and does no IO, which the sandbox cannot see of native code.
@workflow.defn(name="afsmc.Run", sandboxed=False)
class RunWorkflow:
    @workflow.init
    def __init__(self, start: Start) -> None:
        self._key = start.key
        self._born = workflow.time_ns() // 1000 if start.born_micros is None else start.born_micros
        self._receipts = {receipt.token: receipt for receipt in start.receipts}
        self._is_loaded = self._is_to_move = False
        self._last: Record = {}
        self._first_records: list[Record] = []
        self._senders: dict[str, tuple[int, Receipt]] = {}
        self._ops: deque[_Op] = deque()
        self._tries: list[_Op] = []
        self._questions: dict[int, _Question] = {}
        self._timer: tuple[int, asyncio.Task[None]] | None = None
        self._too_large_at: int | None = None

    @workflow.run
    async def run(self, start: Start) -> None:
        await self._load(start.saved)
        while True:
            await workflow.wait_condition(lambda: self._has_news() or self._may_continue())
            if self._has_news():
                self._take_news()
            elif self._may_continue():
                self._continue()

    @workflow.update(name="feed")
    async def feed(self, sent: Input) -> Receipt:
        await workflow.wait_condition(lambda: self._is_loaded)
        digest = hashlib.sha256(sent.line.encode()).hexdigest()[:16]
        receipt = self._receipts.get(sent.token) or self._apply(sent, digest)
        if receipt.digest != digest:
            flaw = "this idempotency key has been used for another input"
            return Receipt(sent.token, digest, invalid=flaw)
        await workflow.wait_condition(lambda: sent.token not in self._senders)
        return receipt

    @feed.validator
    def _admit(self, sent: Input) -> None:
        # Else a flood would never let the ops run out, and the history would pass its limit.
        if self._is_loaded and self._is_overdue() and sent.token not in self._receipts:
            is_large = self._too_large_at is not None
            reason = "is too large to continue as new" if is_large else "has too much in hand"
            raise ApplicationError(f"this run {reason}; try again later", type=messages.BUSY)

    @workflow.signal(name="migrate")
    def migrate(self) -> None:
        self._is_to_move = True

    @workflow.query(name="get")
    def get(self) -> dict[str, Any] | None:
        if not self._is_loaded:
            return None
        deadline = self._session.next_deadline
        asked = [question.asked for question in self._questions.values()]
        return {
            **{name: self._last[name] for name in ("key", "step", "states", "values")},
            "finished": self._session.finished,
            "halted": self._session.halted,
            "next_deadline": None if deadline is None else deadline / 1e6,
            "calls": list({op.fields["id"]: op.fields for op in self._tries}.values()),
            "ops": [op.fields for op in self._ops],
            "questions": [{"probe": one.probe, "args": json.loads(one.args)} for one in asked],
        }

    async def _load(self, saved: Saved | None) -> None:
        self._setup: Setup = await workflow.execute_local_activity(
            messages.LOAD, saved, result_type=Setup, start_to_close_timeout=timedelta(minutes=10)
        )
        table, snapshot = self._setup.saved.table, self._setup.saved.snapshot
        try:
            self._session = _native.Session(_definition(table), None, snapshot)
        except Fault as fault:
            raise ApplicationError(f"the run cannot start: {fault}", non_retryable=True) from None
        records, _ = self._move(self._session.take_records)
        self._first_records = [] if saved else records
        self._is_loaded = True

    def _apply(self, sent: Input, digest: str) -> Receipt:
        self._move(self._session.catch_up, self._now())
        records, invalid = self._move(self._session.feed, sent.line)
        receipt = Receipt(sent.token, digest, self._first_records + records, invalid)
        self._first_records = []
        self._receipts[sent.token] = receipt
        if len(self._receipts) > MAX_RECEIPTS:
            del self._receipts[next(iter(self._receipts))]
        self._senders[sent.token] = max(record["line"] for record in records), receipt
        self._release_senders()
        return receipt

    def _move(self, step: Callable[..., str], *args: Any) -> tuple[list[Record], str | None]:
        """Gives a step's records, and why its input was invalid."""
        try:
            records, invalid = read_records(step(*args)), None
        except StepError as failure:
            records = failure.records
            invalid = str(failure) if isinstance(failure, InvalidInput) else None
        for record in records:
            record["key"] = self._key
            self._last = record
            if record["outcome"] == "fault":
                workflow.logger.warning("fault in the run of %r: %s", self._key, record["reason"])
            for line, receipt in self._senders.values():
                if record["line"] <= line:
                    receipt.records.append(record)
        self._start_ops()
        self._start_questions()
        self._start_timer()
        self._release_senders()
        return records, invalid

    def _start_ops(self) -> None:
        for native in self._session.take_ops():
            op = _Op(native, json.loads(native.to_json()))
            (self._tries if "attempt" in op.fields else self._ops).append(op)
        open_calls = self._session.open_calls()
        for op in self._tries:
            if op.fields["id"] not in open_calls:
                _give_up(op.task)
        self._tries = [op for op in self._tries if op.fields["id"] in open_calls]
        for op in self._at_work():
            if op.task is None:
                request = encode({"key": self._key, **op.fields})
                op.task = self._start(messages.CARRY_OUT, request, op.fields["op"], Outcome | None)

    def _at_work(self) -> list[_Op]:
        """Calls go side by side, and other ops one at a time."""
        return [self._ops[0], *self._tries] if self._ops else list(self._tries)

    def _start_questions(self) -> None:
        before, self._questions = self._questions, {}
        for id, line, probe, args in self._session.questions():
            if id in before:
                self._questions[id] = before.pop(id)
            else:
                asked = Asked(id, probe, args)
                task = self._start(messages.ASK, asked, probe, str | None)
                self._questions[id] = _Question(line, asked, task)
        for question in before.values():
            _give_up(question.task)

    def _start(self, name: str, arg: Any, summary: str, result: Any) -> asyncio.Task[Any]:
        return workflow.start_activity(
            name,
            arg,
            result_type=result,
            summary=summary,
            # Time-outs are the machine's own timers. Only a lost worker is Temporal's to notice.
            start_to_close_timeout=timedelta(days=365),
            heartbeat_timeout=timedelta(seconds=self._setup.heartbeat_seconds),
            retry_policy=RETRY,
        )

    def _start_timer(self) -> None:
        # One that fires too early does no harm, and costs less history than a new one.
        deadline = self._session.next_deadline
        if deadline is not None and (self._timer is None or deadline < self._timer[0]):
            _give_up(self._timer[1] if self._timer else None)
            pause = timedelta(microseconds=max(deadline - self._now(), 1000))
            self._timer = deadline, asyncio.create_task(workflow.sleep(pause))

    def _release_senders(self) -> None:
        lines = [question.line for question in self._questions.values() if question.task]
        self._senders = {
            token: (line, receipt)
            for token, (line, receipt) in self._senders.items()
            if lines and min(lines) <= line and len(receipt.records) < MAX_RECORDS
        }

    def _has_news(self) -> bool:
        tasks: list[asyncio.Task[Any] | None] = [op.task for op in self._at_work()]
        tasks += [question.task for question in self._questions.values()]
        tasks.append(self._timer[1] if self._timer else None)
        return any(task and task.done() for task in tasks)

    def _take_news(self) -> None:
        now = self._now()
        if self._timer and self._timer[1].done():
            now, self._timer = max(now, self._timer[0]), None
        self._move(self._session.catch_up, now)
        for op in self._at_work():
            if op.task and op.task.done():
                (self._tries if op in self._tries else self._ops).remove(op)
                failure = op.task.exception()
                end = Outcome(str(failure), True) if failure else op.task.result()
                # An op that is not bound goes out in its record alone.
                if end:
                    self._move(self._session.finish, op.native, end.text, end.has_failed)
                self._start_ops()
                return
        for id, question in self._questions.items():
            if question.task and question.task.done():
                task, question.task = question.task, None
                failed = encode({"answer": question.asked.probe, "error": str(task.exception())})
                if line := failed if task.exception() else task.result():
                    self._move(self._session.answer, id, line)
                self._release_senders()
                return

    def _is_overdue(self) -> bool:
        return workflow.info().get_current_history_length() > 4 * self._setup.max_history

    def _may_continue(self) -> bool:
        info = workflow.info()
        is_long = info.get_current_history_length() > self._setup.max_history
        is_wanted = is_long or self._is_to_move or info.is_continue_as_new_suggested()
        # The next history begins open calls and questions again, so it is better to have none.
        is_quiet = not self._tries and not any(one.task for one in self._questions.values())
        return (
            is_wanted
            and not self._ops
            and (is_quiet or self._is_overdue())
            and workflow.all_handlers_finished()
            and self._too_large_at != self._last["step"]
        )

    def _continue(self) -> None:
        saved = Saved(self._setup.saved.table, self._session.suspend())
        receipts = list(self._receipts.values())
        for kept in (CARRIED_RECORDS, 0):
            cut = max(len(receipts) - kept, 0)
            carried = [replace(receipt, records=[]) for receipt in receipts[:cut]] + receipts[cut:]
            start = Start(self._key, saved, self._born, carried)
            if len(encode(start)) <= messages.MAX_STATE_BYTES:
                workflow.continue_as_new(start)
        self._too_large_at = self._last["step"]

    def _now(self) -> int:
        return max(workflow.time_ns() // 1000 - self._born, 0)


def _give_up(task: asyncio.Task[Any] | None) -> None:
    if task:
        task.cancel()
        # Else asyncio would log that nobody has looked at how it ended.
        task.add_done_callback(lambda task: task.cancelled() or task.exception())
