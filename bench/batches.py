"""Probes that wait together, beside the same probes in turn: from keyed runs, and from clients."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from table import Row

TASK = Path(__file__).parent / "tasks" / "cards"
RUNS = 32
ROUNDS = 5

Process = subprocess.Popen[bytes]


@contextmanager
def running(command: list[str]) -> Iterator[Process]:
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


def ask(runs: list[tuple[Process, int, str]]) -> dict[int, Any]:
    """Sends each run its message, and then waits for all the answers."""
    for process, key, message in runs:
        assert process.stdin
        line = {"event": "message", "run": key, "body": message}
        process.stdin.write(json.dumps(line).encode() + b"\n")
        process.stdin.flush()
    answers = {}
    for process, _, _ in runs:
        assert process.stdout
        records = (json.loads(line) for line in process.stdout)
        record = next(it for it in records if "answer" in (it.get("input") or {}))
        answers[int(record["key"])] = record["input"] | {"ms": 0, "request": 0}
    return answers


def compare(work: str, processes: list[Process], messages: list[str]) -> Row:
    """The first round prepares the probe."""
    together, in_turn = [], []
    for turn in range(1 + ROUNDS):
        texts = (messages * 3)[turn * 9 :]
        runs = [(processes[key % len(processes)], key, texts[key]) for key in range(RUNS)]
        began = time.perf_counter()
        each = {key: answer for run in runs for key, answer in ask([run]).items()}
        in_turn.append((time.perf_counter() - began) * 1000)
        began = time.perf_counter()
        if ask(runs) != each:
            sys.exit(f"a batch changed an answer: {work}")
        together.append((time.perf_counter() - began) * 1000)
    return Row(work, "ms", together[1:], {"afsmc, in turn": in_turn[1:]})


def rows(afsmc: Path, options: list[str]) -> Iterator[Row]:
    """`options` name the model and the device."""
    whole = [json.loads(line)["message"] for line in (TASK / "test.jsonl").read_text().splitlines()]
    short = [" ".join(message.split()[:3]) for message in whole]
    with tempfile.TemporaryDirectory() as folder:
        bare, socket = Path(folder, "route.afsm"), Path(folder, "socket")
        bare.write_text((TASK / "route.afsm").read_text().replace('examples "examples.jsonl"', ""))
        run = [str(afsmc), "run", "--key", "run", "--format", "json"]
        for kind, machine, messages in [
            ("three words", bare, short),
            ("whole messages", bare, whole),
            ("whole messages, with examples", TASK / "route.afsm", whole),
        ]:
            with running([*run, str(machine), *options]) as process:
                yield compare(f"{RUNS} keyed runs, {kind}", [process], messages)
            serve = [str(afsmc), "serve", "--socket", str(socket), "--connections", str(RUNS)]
            with running([*serve, *options]) as server, ExitStack() as stack:
                while not socket.exists() and server.poll() is None:
                    time.sleep(0.01)
                client = [*run, str(machine), "--model", f"unix:{socket}"]
                clients = [stack.enter_context(running(client)) for _ in range(RUNS)]
                yield compare(f"{RUNS} clients of `serve`, {kind}", clients, messages)
