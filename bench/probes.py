"""`afsmc probe` beside llama.cpp: the same lines go to both, in turns."""

import json
import os
import random
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from table import Row

HERE = Path(__file__).parent
OURS = "afsmc"
# New tokens, and cached ones.
SHAPES = [(24, 96), (8, 96), (64, 96), (512, 96), (24, 2048)]
DECODED = 16
# Each is one token, after a space.
WORDS = (
    "the a of and to in is was for on with that house river green small market winter letter "
    "road table music friend morning paper garden water light city story train"
).split()
CANDIDATES = [" yes", " no", " the", " and"]

Json = dict[str, Any]


class Prober:
    """A process that answers the lines of `afsmc probe`."""

    def __init__(self, name: str, command: list[str]) -> None:
        self.started = time.perf_counter()
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.base = 0
        if name != OURS:
            self.base = self.reply()["base"]
            self.started = time.perf_counter()

    def reply(self) -> Json:
        assert self.process.stdout
        return dict(json.loads(self.process.stdout.readline()))

    def ask(self, request: Json) -> Json:
        assert self.process.stdin
        self.process.stdin.write(json.dumps(request).encode() + b"\n")
        self.process.stdin.flush()
        return self.reply()

    def finish(self) -> float:
        """Ends the process, and gives its peak resident memory in MB."""
        assert self.process.stdin
        self.process.stdin.close()
        peak = os.wait4(self.process.pid, 0)[2].ru_maxrss - self.base
        return peak * (1 if sys.platform == "darwin" else 1024) / 1e6


def commands(afsmc: Path, model: str, threads: int, work: Path) -> dict[str, list[str]]:
    ours = [str(afsmc), "probe", "--model", model, "--device", "cpu", "--threads", str(threads)]
    found = {OURS: ours}
    for kind in ("Q8_0", "BF16"):
        path = work / f"{model.replace('/', '--')}-{kind}.gguf"
        if not path.exists():
            subprocess.run([sys.executable, HERE / "convert.py", model, kind, path], check=True)
        peer = [sys.executable, str(HERE / "llama_probe.py"), str(path), str(threads)]
        found[f"llama.cpp {kind}"] = [*peer, "plain"]
        found[f"llama.cpp {kind}, flash attention"] = [*peer, "flash"]
    return found


def prompt(new: int, cached: int, turn: int) -> str:
    """The same cached words each turn, and new ones that differ from their first."""
    words = random.Random(cached).choices(WORDS, k=cached)
    words += [WORDS[turn % len(WORDS)], *random.Random(turn).choices(WORDS, k=new - 1)]
    return "".join(f" {word}" for word in words)


def row(work: str, unit: str, samples: dict[str, list[float]]) -> Row:
    return Row(work, unit, samples.pop(OURS), samples)


def time_turns(
    probers: dict[str, Prober], requests: list[Json], new: int, share: int = 1
) -> dict[str, list[float]]:
    """The first request fills the cache. The others are timed, and must get the same answers."""
    samples: dict[str, list[float]] = {name: [] for name in probers}
    for prober in probers.values():
        prober.ask(requests[0])
    for request in requests[1:]:
        answers = []
        for name, prober in probers.items():
            # Lets the last process's threads stop spinning.
            time.sleep(0.03)
            reply = prober.ask(request)
            answers.append(reply.get("probabilities", []))
            if reply["new_tokens"] != new:
                sys.exit(f"{name} ran {reply['new_tokens']} tokens in place of {new}")
            if any(abs(a - b) > 0.15 for a, b in zip(answers[0], answers[-1], strict=True)):
                sys.exit(f"{name} gave {answers[-1]}, and afsmc {answers[0]}")
            if "text" in reply and len(reply["text"].split()) != DECODED:
                sys.exit(f"{name} did not decode {DECODED} words: {reply['text']}")
            samples[name].append(reply["ms"] / share)
    return samples


def rows(afsmc: Path, model: str, threads: int, work: Path, rounds: int) -> Iterator[Row]:
    programs = commands(afsmc, model, threads, work)
    probers = {name: Prober(name, command) for name, command in programs.items()}
    for new, cached in SHAPES:
        turns = range(1 + (rounds if new < 512 else min(rounds, 3)))
        requests: list[Json] = [
            {"prompt": prompt(new, cached, turn), "candidates": CANDIDATES} for turn in turns
        ]
        yield row(
            f"{new} new tokens on {cached:,} cached", "ms", time_turns(probers, requests, new)
        )

    # A repeated phrase goes on for as long as it is let, so afsmc does not stop early.
    requests = [{"prompt": "Again:" + " red green blue" * 31 + " red", "max_tokens": DECODED}] * 4
    yield row("one decoded token", "ms", time_turns(probers, requests, 0, DECODED))
    for prober in probers.values():
        prober.finish()

    starts: dict[str, list[float]] = {name: [] for name in programs}
    peaks: dict[str, list[float]] = {name: [] for name in programs}
    for _ in range(3):
        for name, command in programs.items():
            prober = Prober(name, command)
            prober.ask({"prompt": prompt(24, 96, 0), "candidates": CANDIDATES})
            starts[name].append((time.perf_counter() - prober.started) * 1000)
            prober.ask({"prompt": prompt(24, 96, 1), "max_tokens": 2})
            peaks[name].append(prober.finish())
    yield row("start to first answer, 120 tokens", "ms", starts)
    yield row("peak memory", "MB", peaks)
