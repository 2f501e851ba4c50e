"""What answers a machine's probes."""

import asyncio
import inspect
import json
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal, TypeAlias

from . import _native
from ._json import describe, encode
from ._ops import Threads

log = logging.getLogger("afsmc")
TIMEOUT = timedelta(seconds=60)


@dataclass(frozen=True)
class Question:
    """What a function in a model's place is asked."""

    probe: str
    ask: str
    args: dict[str, str]
    """Each as text."""
    choices: dict[str, str]
    """What each means. There are none if the probe gives a value or a text."""
    seed: int


Answer: TypeAlias = tuple[Any, float] | str | Mapping[str, Any]
"""A choice or a value with its confidence, a generated text, or the fields of an `answer` line."""


class Model:
    """Models as `--model` names them, with the command's options of the same names.

    Without a spec it is the default model. `timeout` is for a server's answer.
    """

    def __init__(
        self,
        *specs: str,
        encoders: Sequence[str] | None = None,
        device: Literal["auto", "cpu", "gpu"] = "auto",
        threads: int | None = None,
        seed: int = 0,
        timeout: timedelta = TIMEOUT,
    ) -> None:
        self.specs, self.encoders, self.device = specs, encoders, device
        self.threads, self.seed, self.timeout = threads, seed, timeout


Function: TypeAlias = Callable[[Question], Answer | Awaitable[Answer]]
AnyModel: TypeAlias = str | Model | Function


class Caller:
    """Calls a function on the thread of a run."""

    def __init__(self) -> None:
        self._interruption: BaseException | None = None

    def ask(self, function: Function, questions: list[Question]) -> list[str]:
        return [self._ask(function, question) for question in questions]

    def _ask(self, function: Function, question: Question) -> str:
        try:
            answer = function(question)
            if inspect.iscoroutine(answer):
                answer.close()
                raise TypeError("a lone run takes no `async` model")
            return encode(answer)
        except Exception as failure:
            return _failed(question, failure)
        except BaseException as interruption:
            # Such as Ctrl-C. It cannot pass through the step, so it comes after it.
            self._interruption = interruption
            return encode({"error": describe(interruption)})

    def raise_interruption(self) -> None:
        interruption, self._interruption = self._interruption, None
        if interruption:
            raise interruption


class LoopCaller(Caller):
    """Has an event loop call it, side by side for questions that wait together."""

    def __init__(self, loop: asyncio.AbstractEventLoop, threads: Threads) -> None:
        super().__init__()
        self._loop, self._threads = loop, threads
        self._open: set[Future[list[str]]] = set()

    def ask(self, function: Function, questions: list[Question]) -> list[str]:
        async def one(question: Question) -> str:
            try:
                async with asyncio.timeout(TIMEOUT.total_seconds()):
                    return encode(await self._threads.call(function, question))
            except Exception as failure:
                return _failed(question, failure)

        async def every() -> list[str]:
            return await asyncio.gather(*map(one, questions))

        future = asyncio.run_coroutine_threadsafe(every(), self._loop)
        self._open.add(future)
        try:
            return future.result()
        finally:
            self._open.discard(future)

    def cancel(self) -> None:
        for future in list(self._open):
            future.cancel()


def load(
    definition: _native.Definition, model: AnyModel | None, caller: Caller
) -> _native.Models | None:
    if model is None:
        return None
    if isinstance(model, str | Model):
        choices = Model(model) if isinstance(model, str) else model
        return _native.Models.load(definition, choices, log.warning)
    if not callable(model):
        raise TypeError(f"a model is a str, a Model or a function, not {type(model).__name__}")
    return _native.Models.of_function(
        definition, lambda texts: caller.ask(model, [Question(*json.loads(text)) for text in texts])
    )


def _failed(question: Question, failure: Exception) -> str:
    log.warning("the model failed on `%s`", question.probe, exc_info=failure)
    return encode({"error": describe(failure)})
