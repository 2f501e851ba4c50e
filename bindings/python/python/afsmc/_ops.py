"""Ops that functions carry out."""

import asyncio
import contextvars
import functools
import inspect
import json
import logging
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeAlias

from . import _native
from ._json import describe, encode
from .errors import Error

log = logging.getLogger("afsmc")
Functions: TypeAlias = Mapping[str, Callable[..., Any]]


@dataclass(frozen=True)
class Op:
    """An op that is being carried out. Its `key` and `id` together are its idempotency key."""

    key: str
    id: str
    """The same for every try, and after a restart."""
    name: str
    args: dict[str, Any]
    attempt: int | None
    """For a `call`, the try's number, from 1."""


_current: contextvars.ContextVar[Op] = contextvars.ContextVar("op")


def current_op() -> Op:
    """The op that the calling function is carrying out."""
    try:
        return _current.get()
    except LookupError:
        raise Error("`current_op` is for the function of an op") from None


class Threads:
    """Where plain functions run. The loop's own pool is so small that slow ones would fill it."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(max_workers=200, thread_name_prefix="afsmc")

    async def call(self, function: Callable[..., Any], /, *args: Any, **fields: Any) -> Any:
        call = functools.partial(function, *args, **fields)
        if inspect.iscoroutinefunction(function):
            return await call()
        result = await asyncio.wrap_future(self._pool.submit(contextvars.copy_context().run, call))
        return await result if inspect.isawaitable(result) else result

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)


class Ops:
    """Functions that have been checked against a machine's ops."""

    def __init__(self, definition: _native.Definition, functions: Functions | None) -> None:
        self.functions = dict(functions or {})
        self._declared = definition.ops
        for name, function in self.functions.items():
            if name not in self._declared:
                known = ", ".join(self._declared) or "none"
                raise Error(f"the machine has no op `{name}` to bind; its ops are: {known}")
            fields, _ = self._declared[name]
            try:
                inspect.signature(function).bind(**dict.fromkeys(fields))
            except ValueError:
                pass  # Some built-in functions do not tell.
            except TypeError as flaw:
                wanted = f"{name}({', '.join(fields)})"
                raise TypeError(f"the function for `{wanted}` does not fit: {flaw}") from None

    async def carry_out(self, request: str, threads: Threads) -> tuple[str, bool]:
        """Gives the value as JSON or else the error, and whether it has failed."""
        fields = json.loads(request)
        op = Op(fields["key"], fields["id"], fields["op"], fields["args"], fields.get("attempt"))
        _current.set(op)
        try:
            value = await threads.call(self.functions[op.name], **op.args)
            _, has_value = self._declared[op.name]
            return encode(value if has_value and op.attempt else None), False
        except (Exception, asyncio.CancelledError) as failure:
            # A function can also raise that because something which it awaits was cancelled.
            task = asyncio.current_task()
            if task and task.cancelling():
                raise asyncio.CancelledError from None
            log.warning("`%s` failed for %r", op.name, op.key, exc_info=failure)
            return describe(failure), True
