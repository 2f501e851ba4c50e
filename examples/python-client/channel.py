"""A client for Channel's binary protocol, on the standard library alone."""

import json
import socket
import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

MAGIC = 0x53554C58
VERSION = 1
HEADER = struct.Struct("<IHHHHI")  # magic, version, id, opcode, zero, payload length
REASON_FLAG = 0x02
DIRECT_FLAG = 0x01
IDLE = 0


class Op(IntEnum):
    STREAM_INPUT = 0x01
    SET_CONFIG = 0x04
    SET_SYSTEM = 0x07
    RESUME = 0x0A
    PROBE_AUTONOMIC = 0x12
    STREAM_CONTENT = 0x101
    STREAM_THOUGHT = 0x102
    TURN_COMPLETE = 0x103
    STATUS = 0x106
    AUTONOMIC_RESULT = 0x10C
    ERROR = 0x1FF


class Stop(IntEnum):
    END_OF_TURN = 0
    MAX_TOKENS = 1
    ABORTED = 2
    TOOL_CALL = 3
    ELASTIC_YIELD = 4


class ServerError(Exception):
    """The server refused a request, or went away."""


@dataclass(frozen=True)
class Result:
    """A probe's winning candidate, or the text that it wrote."""

    index: int
    confidence: float
    entropy: float
    ms: float
    text: str


@dataclass(frozen=True)
class Burst:
    """How a request's tokens ended, and whether the last one was a thought."""

    stop: Stop
    thinking: bool


Listener = Callable[[str, bool], None]
"""Hears each token's text, and whether it is a thought."""


def sized(text: str) -> bytes:
    data = text.encode()
    return struct.pack("<H", len(data)) + data


class Client:
    """One conversation with the server at a Unix socket."""

    def __init__(self, path: str) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.connect(path)
        self._input = self._socket.makefile("rb")
        self._id = 0
        self._await_idle()

    def close(self) -> None:
        self._input.close()
        self._socket.close()

    def configure(self, *, thinking_budget: int, temperature: float, max_tokens: int) -> None:
        """The other settings are those that Channel ships with. There is no reply."""
        settings = (thinking_budget, temperature, 0.95, 0, max_tokens, 0.05, 1.1, 64, 0.1, 0.1, 1)
        self._send(Op.SET_CONFIG, struct.pack("<IfffIffIffB", *settings))

    def set_system(self, instructions: str) -> None:
        self._send(Op.SET_SYSTEM, json.dumps({"instructions": instructions, "tools": []}).encode())
        self._await_idle()

    def say(self, text: str, *, reason: bool, listen: Listener) -> Burst:
        flags = REASON_FLAG if reason else DIRECT_FLAG
        self._send(Op.STREAM_INPUT, struct.pack("<BB6x", 0, flags) + text.encode())
        return self._stream(listen)

    def resume(self, *, close_thought: bool, listen: Listener) -> Burst:
        self._send(Op.RESUME, b"\x01" if close_thought else b"")
        return self._stream(listen)

    def probe(self, prompt: str, candidates: Sequence[str] = (), max_tokens: int = 1) -> Result:
        """Picks one of the candidates or, with none, writes a line."""
        head = struct.pack("<HHf", max_tokens, len(candidates), 0.6)
        self._send(Op.PROBE_AUTONOMIC, head + b"".join(map(sized, [prompt, *candidates])))
        payload = next(data for op, data in self._replies() if op == Op.AUTONOMIC_RESULT)
        index, confidence, entropy, ms, length = struct.unpack_from("<HfffH", payload)
        return Result(index, confidence, entropy, ms, payload[16 : 16 + length].decode())

    def _stream(self, listen: Listener) -> Burst:
        thinking, replies = False, self._replies()
        while (reply := next(replies))[0] != Op.TURN_COMPLETE:
            op, payload = reply
            if op in (Op.STREAM_CONTENT, Op.STREAM_THOUGHT):
                thinking = op == Op.STREAM_THOUGHT
                listen(payload[24:].decode(), thinking)
        self._await_idle()
        return Burst(Stop(reply[1][12]), thinking)

    def _await_idle(self) -> None:
        next(op for op, payload in self._replies() if op == Op.STATUS and payload[0] == IDLE)

    def _send(self, op: Op, payload: bytes) -> None:
        self._id = self._id % 0xFFFF + 1
        self._socket.sendall(HEADER.pack(MAGIC, VERSION, self._id, op, 0, len(payload)) + payload)

    def _replies(self) -> Iterator[tuple[int, bytes]]:
        """The opcode and payload of each reply to the last request."""
        while True:
            magic, version, message, op, _, length = HEADER.unpack(self._read(HEADER.size))
            if (magic, version) != (MAGIC, VERSION):
                raise ServerError("this is not a frame of version 1")
            payload = self._read(length)
            if op == Op.ERROR:
                raise ServerError(payload.decode())
            if message == self._id:
                yield op, payload

    def _read(self, length: int) -> bytes:
        data = self._input.read(length)
        if len(data) < length:
            raise ServerError("the server closed the connection")
        return data
