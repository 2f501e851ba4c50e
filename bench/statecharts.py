"""Times events beside XState, and proofs beside Spin."""

import json
import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from table import Row

MACHINES = Path(__file__).parent / "machines"
ROOT = Path(__file__).parent.parent
ROUNDS = 5
LINES = 200_000
FULL_RULE = "(x * 3 + y * 6 + z * 9) % 3 == 0"
# Spin's quickest settings for a plain safety check, with room for a million states.
SPIN_FLAGS = ["-O2", "-DSAFETY", "-DNOREDUCE", "-DNOFAIR", "-DNOBOUNDCHECK"]
SPIN_SIZES = ["-m1100000", "-w21"]

Command = Sequence[str | Path]


def output_of(command: Command, folder: Path = ROOT) -> str:
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def milliseconds(command: Command, output: Path) -> float:
    with output.open("w") as file:
        started = time.perf_counter()
        subprocess.run(command, cwd=output.parent, check=True, stdout=file, stderr=subprocess.PIPE)
        return 1e3 * (time.perf_counter() - started)


def in_turns(work: str, ours: Command, name: str, theirs: Command, folder: Path) -> Row:
    """Times two commands, and leaves their last output in `ours.txt` and `theirs.txt`."""
    row = Row(work, "ms", [], {name: []})
    for _ in range(ROUNDS):
        row.ours.append(milliseconds(ours, folder / "ours.txt"))
        row.peers[name].append(milliseconds(theirs, folder / "theirs.txt"))
    return row


def event_rows(afsmc: Path, folder: Path) -> Iterator[Row]:
    output_of(["npm", "install", "--silent"], folder)
    library = Row("one event through the library", "ns", [], {"XState 5": []})
    for _ in range(ROUNDS):
        library.ours.append(float(output_of(["cargo", "bench", "--quiet", "--bench", "event"])))
        library.peers["XState 5"].append(float(output_of(["node", "nested.js", "events"], folder)))
    yield library

    lines = (json.dumps({"event": "tick", "size": number % 7}) + "\n" for number in range(LINES))
    (folder / "input.jsonl").write_text("".join(lines))
    ours: Command = [afsmc, "run", "nested.afsm", "--format", "json", "--input", "input.jsonl"]
    work = f"`afsmc run`, {LINES:,} lines in and records out"
    row = in_turns(work, ours, "XState 5", ["node", "nested.js", "run", "input.jsonl"], folder)
    last = [(folder / name).read_text().splitlines()[-1] for name in ("ours.txt", "theirs.txt")]
    assert json.loads(last[0]) == json.loads(last[1]), last
    yield row


def proof_rows(afsmc: Path, folder: Path) -> Iterator[Row]:
    rules = {"a bound on their sum": "x + y + z <= 297", "a rule that needs every state": FULL_RULE}
    for what, rule in rules.items():
        for name in ("counters.afsm", "counters.pml"):
            (folder / name).write_text((MACHINES / name).read_text().replace(FULL_RULE, rule))
        output_of(["spin", "-a", "counters.pml"], folder)
        output_of(["cc", *SPIN_FLAGS, "-o", "pan", "pan.c"], folder)
        ours: Command = [afsmc, "check", "counters.afsm"]
        work = f"`afsmc check`, three counters modulo 100, {what}"
        row = in_turns(work, ours, "Spin, compiled", [folder / "pan", *SPIN_SIZES], folder)
        verdict = (folder / "theirs.txt").read_text()
        assert "errors: 0" in verdict and "1000000 states" in verdict, verdict
        yield row


def rows(afsmc: Path, work: Path) -> Iterator[Row]:
    if missing := [tool for tool in ("node", "npm", "spin", "cc") if not shutil.which(tool)]:
        raise SystemExit(f"install {', '.join(missing)} first; Debian has them all as packages")
    folder = work / "machines"
    shutil.copytree(MACHINES, folder, dirs_exist_ok=True)
    yield from event_rows(afsmc.resolve(), folder)
    yield from proof_rows(afsmc.resolve(), folder)
