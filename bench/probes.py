"""`afsmc probe` beside llama.cpp: the same lines go to both, in turns."""

import json
import os
import random
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from table import Row

HERE = Path(__file__).parent
OURS = "afsmc"
# New tokens, and cached ones.
SHAPES = [(24, 96), (8, 96), (64, 96), (512, 96), (24, 2048)]
DECODED = 16
RING = 4096
# How many probes wait together, on the CPU and on a GPU.
BATCH = 32
GPU_BATCH = 170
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


def prompt(new: int, cached: int, turn: int) -> str:
    """The same cached words each turn, and new ones that differ from their first."""
    words = random.Random(cached).choices(WORDS, k=cached)
    words += [WORDS[turn % len(WORDS)], *random.Random(turn).choices(WORDS, k=new - 1)]
    return "".join(f" {word}" for word in words)


def batch(count: int, new: int, turn: int) -> Json:
    """Prompts with the same 96 cached words."""
    prompts = [prompt(new, 96, turn * count + nth) for nth in range(count)]
    return {"prompts": prompts, "candidates": CANDIDATES}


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
        found = []
        for name, prober in probers.items():
            # Lets the last process's threads stop spinning.
            time.sleep(0.03)
            reply = prober.ask(request)
            found.append(reply.get("probabilities", []))
            if reply["new_tokens"] != new:
                sys.exit(f"{name} ran {reply['new_tokens']} tokens in place of {new}")
            if any(abs(a - b) > 0.15 for a, b in zip(found[0], found[-1], strict=True)):
                sys.exit(f"{name} gave {found[-1]}, and afsmc {found[0]}")
            if "text" in reply and len(reply["text"].split()) != DECODED:
                sys.exit(f"{name} did not decode {DECODED} words: {reply['text']}")
            samples[name].append(reply["ms"] / share)
    return samples


@contextmanager
def busy_neighbour() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


@dataclass
class Bench:
    """The comparisons for one model."""

    afsmc: Path
    model: str
    threads: int
    work: Path
    rounds: int

    def ours(self, subcommand: str) -> list[str]:
        options = ["--model", self.model, "--device", "cpu", "--threads", str(self.threads)]
        return [str(self.afsmc), subcommand, *options]

    def library(self, kind: str) -> list[str]:
        cargo = ["cargo", "bench", "--quiet", "--bench", "engine"]
        return [*cargo, "--", kind, self.model, str(self.threads)]

    def peers(self, slots: int) -> dict[str, list[str]]:
        found = {}
        for kind in ("Q8_0", "BF16"):
            path = self.work / f"{self.model.replace('/', '--')}-{kind}.gguf"
            if not path.exists():
                convert = [sys.executable, str(HERE / "convert.py"), self.model, kind, str(path)]
                subprocess.run(convert, check=True)
            peer = [sys.executable, str(HERE / "llama_probe.py"), str(path), str(self.threads)]
            found[f"llama.cpp {kind}"] = [*peer, "plain", str(slots)]
            found[f"llama.cpp {kind}, flash attention"] = [*peer, "flash", str(slots)]
        return found

    def requests(self, new: int, cached: int) -> list[Json]:
        turns = range(1 + (self.rounds if new < 512 else min(self.rounds, 3)))
        return [{"prompt": prompt(new, cached, turn), "candidates": CANDIDATES} for turn in turns]

    def rows(self) -> Iterator[Row]:
        programs = {OURS: self.ours("probe"), **self.peers(2304)}
        yield from self.running_rows(programs)
        yield self.ring_row()
        yield from self.batch_rows()
        yield from self.starting_rows(programs)

    def running_rows(self, programs: dict[str, list[str]]) -> Iterator[Row]:
        probers = {name: Prober(name, command) for name, command in programs.items()}
        for new, cached in SHAPES:
            samples = time_turns(probers, self.requests(new, cached), new)
            yield row(f"{new} new tokens on {cached:,} cached", "ms", samples)
        with busy_neighbour():
            samples = time_turns(probers, self.requests(24, 96), 24)
        yield row("24 new tokens on 96 cached, beside a busy process", "ms", samples)

        # A repeated phrase goes on for as long as it is let, so afsmc does not stop early.
        request = {"prompt": "Again:" + " red green blue" * 31 + " red", "max_tokens": DECODED}
        yield row("one decoded token", "ms", time_turns(probers, [request] * 4, 0, DECODED))
        for prober in probers.values():
            prober.finish()

    def ring_row(self) -> Row:
        """The peer gets the words alone. afsmc also runs the chat frame around them."""
        ours = Prober(OURS, self.library("ring"))
        peers = {name: Prober(name, command) for name, command in self.peers(RING + 256).items()}
        samples: dict[str, list[float]] = {name: [] for name in [OURS, *peers]}
        for turn, request in enumerate(self.requests(24, RING)):
            for name, peer in peers.items():
                time.sleep(0.03)
                samples[name].append(peer.ask(request)["ms"])
            time.sleep(0.03)
            reply = ours.ask({"prompt": prompt(24, 0, turn), "candidates": CANDIDATES})
            if reply["slots"] != RING:
                sys.exit(f"the ring has {reply['slots']} slots in place of {RING}")
            samples[OURS].append(reply["ms"])
        for prober in [ours, *peers.values()]:
            prober.finish()
        timed = {name: times[1:] for name, times in samples.items()}
        return row(f"24 new tokens on a full ring of {RING:,}", "ms", timed)

    def batch_rows(self) -> Iterator[Row]:
        """The peer is afsmc itself. The process fails if a batch changes a bit."""
        prober = Prober(OURS, self.library("batch"))
        for new in (8, 24):
            replies = [prober.ask(batch(BATCH, new, turn)) for turn in range(1 + self.rounds)][1:]
            together, in_turn = ([it[way] for it in replies] for way in ("together", "in_turn"))
            samples = {OURS: together, "afsmc, in turn": in_turn}
            yield row(f"{BATCH} probes of {new} new tokens at once", "ms", samples)
        prober.finish()

    def starting_rows(self, programs: dict[str, list[str]]) -> Iterator[Row]:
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

    def gpu_report(self) -> str:
        """What a probe asks of a GPU, and its time if the GPU is a real one."""
        prober = Prober(OURS, self.library("gpu"))
        first = {"prompts": ["a"], "candidates": CANDIDATES}
        try:
            device = prober.ask(first)["device"]
        except (BrokenPipeError, json.JSONDecodeError):
            return "GPU: not measured, as no adapter could run the model."
        # The counts do not depend on what is cached, and a software adapter is slow.
        work = prober.ask(first | {"prompts": [prompt(24, 0, 0)]})
        times = "The time is not measured: a software adapter's says nothing."
        if "software" not in device:
            many, one = (
                median(prober.ask(batch(count, 24, turn))["together"] for turn in range(turns))
                for count, turns in ((GPU_BATCH, 5), (1, 41))
            )
            times = f"{one:.2f} ms on 96 cached, and {many:.1f} ms for {GPU_BATCH} at once."
        prober.finish()
        return (
            f"{device}, 24 new tokens: {work['submits']} submits, "
            f"{work['dispatches']} dispatches, {work['sent']:,} bytes sent, {work['received']:,} "
            f"received, {work['weights'] / 1e6:.0f} MB of weights read. {times}"
        )
