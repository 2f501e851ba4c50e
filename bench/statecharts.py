"""Times events beside XState, and proofs beside Spin."""

import json
import re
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
# Spin is built for a plain safety check in each of these ways, and the quickest counts.
SPIN_FLAGS = ["-O3", "-march=native", "-DSAFETY", "-DNOREDUCE", "-DNOFAIR", "-DNOBOUNDCHECK"]
SPIN_SEARCHES = {
    "depth first": ["-DNOCOMP"],
    "breadth first": ["-DBFS"],
    "breadth first, not compressed": ["-DBFS", "-DNOCOMP"],
}
SPIN_SIZES = ["-m1100000", "-w21"]
# A machine, what its row is called, and a rule to put in place of `FULL_RULE`.
PROOFS = [
    ("counters", "three counters modulo 100, a bound on their sum", "x + y + z <= 297"),
    ("counters", "the same, a rule that is no bound", FULL_RULE),
    ("coupled", "the same, and each step reads all three counters", FULL_RULE),
    ("even", "the same, with a rule that needs each of the million states", FULL_RULE),
    ("workers", "eleven regions that share a lock", FULL_RULE),
]
# Those in which both tools must visit the same states.
SEARCHED = ("even", "workers")
# Processes in Fischer's protocol, with the milliseconds that TChecker took on a Zen 5.
FISCHER = {8: 870.0, 10: 23_000.0}

Command = Sequence[str | Path]


def output_of(command: Command, folder: Path = ROOT) -> str:
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def milliseconds(command: Command, output: Path) -> float:
    with output.open("w") as file:
        started = time.perf_counter()
        subprocess.run(command, cwd=output.parent, check=True, stdout=file, stderr=subprocess.PIPE)
        return 1e3 * (time.perf_counter() - started)


def in_turns(work: str, ours: Command, peers: dict[str, Command], folder: Path) -> Row:
    """Times the commands, and leaves their last output in `ours.txt` and under each peer's name."""
    row = Row(work, "ms", [], {name: [] for name in peers})
    for _ in range(ROUNDS):
        row.ours.append(milliseconds(ours, folder / "ours.txt"))
        for name, theirs in peers.items():
            row.peers[name].append(milliseconds(theirs, folder / name))
    return row


def event_rows(afsmc: Path, folder: Path) -> Iterator[Row]:
    output_of(["npm", "install", "--silent"], folder)
    ours_ns, xstate = [], []
    for _ in range(ROUNDS):
        ours_ns.append(json.loads(output_of(["cargo", "bench", "--quiet", "--bench", "event"])))
        xstate.append(float(output_of(["node", "nested.js", "events"], folder)))
    for call, work in {
        "session": "`Session::send`, by name",
        "machine": "`Machine::send`, by id",
    }.items():
        yield Row(
            f"one event through {work}",
            "ns",
            [times[call] for times in ours_ns],
            {"XState 5": xstate},
        )
    compiles = [times["compile"] / 1e3 for times in ours_ns]
    yield Row(
        "the robot from source to table", "µs", compiles, {"the original design's claim": [1000]}
    )

    lines = (json.dumps({"event": "tick", "size": number % 7}) + "\n" for number in range(LINES))
    (folder / "input.jsonl").write_text("".join(lines))
    ours: Command = [afsmc, "run", "nested.afsm", "--format", "json", "--input", "input.jsonl"]
    work = f"`afsmc run`, {LINES:,} lines in and records out"
    row = in_turns(work, ours, {"XState 5": ["node", "nested.js", "run", "input.jsonl"]}, folder)
    last = [(folder / name).read_text().splitlines()[-1] for name in ("ours.txt", "XState 5")]
    assert json.loads(last[0]) == json.loads(last[1]), last
    yield row


def proof_rows(afsmc: Path, folder: Path) -> Iterator[Row]:
    for machine, work, rule in PROOFS:
        for name in (f"{machine}.afsm", f"{machine}.pml"):
            (folder / name).write_text((MACHINES / name).read_text().replace(FULL_RULE, rule))
        output_of(["spin", "-a", f"{machine}.pml"], folder)
        peers: dict[str, Command] = {}
        for number, (search, flags) in enumerate(SPIN_SEARCHES.items()):
            output_of(["cc", *SPIN_FLAGS, *flags, "-o", f"pan{number}", "pan.c"], folder)
            peers[f"Spin, {search}"] = [folder / f"pan{number}", *SPIN_SIZES]
        row = in_turns(f"`afsmc check`, {work}", [afsmc, "check", f"{machine}.afsm"], peers, folder)
        ours = (folder / "ours.txt").read_text().replace(",", "")
        states = re.findall(r"proved over (\d+) state", ours)[0]
        for name in peers:
            verdict = (folder / name).read_text()
            assert "errors: 0" in verdict and "too small" not in verdict, verdict
            assert machine not in SEARCHED or f" {states} states, stored" in verdict, verdict
        yield row


def fischer(count: int) -> str:
    """Each process has a clock of its own, and they share one variable."""
    process = (
        """
    var t{i} = 0s""",
        """
    state p{i} {{
      state idle{i} {{ on step if step.p == {i} and id == 0 -> req{i} {{ t{i} = now }} }}
      state req{i} {{
        on step if step.p == {i} and now - t{i} <= 10ms -> wait{i} {{ id = {i}; t{i} = now }}
      }}
      state wait{i} {{
        on step if step.p == {i} and now - t{i} >= 11ms and id == {i} -> cs{i}
        on step if step.p == {i} and id == 0 -> req{i} {{ t{i} = now }}
      }}
      state cs{i} {{ on step if step.p == {i} -> idle{i} {{ id = 0 }} }}
    }}""",
    )
    clocks, regions = ("".join(part.format(i=i + 1) for i in range(count)) for part in process)
    return f"""machine fischer
    event step(p: 1..={count})
    var id: 0..={count} = 0{clocks}
    parallel processes {{{regions}
    }}
    invariant mutex: not (in cs1 and in cs2)"""


def fischer_rows(afsmc: Path, folder: Path) -> Iterator[Row]:
    for count, peer in FISCHER.items():
        (folder / "fischer.afsm").write_text(fischer(count))
        work = f"`afsmc check`, Fischer's protocol with {count} processes"
        row = in_turns(work, [afsmc, "check", "fischer.afsm"], {}, folder)
        yield Row(work, "ms", row.ours, {"TChecker, in another run": [peer]})


def rows(afsmc: Path, work: Path) -> Iterator[Row]:
    if missing := [tool for tool in ("node", "npm", "spin", "cc") if not shutil.which(tool)]:
        raise SystemExit(f"install {', '.join(missing)} first; Debian has them all as packages")
    folder = work / "machines"
    shutil.copytree(MACHINES, folder, dirs_exist_ok=True)
    yield from event_rows(afsmc.resolve(), folder)
    yield from proof_rows(afsmc.resolve(), folder)
    yield from fischer_rows(afsmc.resolve(), folder)
