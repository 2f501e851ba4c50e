"""Probes with examples beside all-MiniLM-L6-v2: how often each is right on the same texts.

A task is a folder with `route.afsm`, its `examples.jsonl`, and `test.jsonl`.
"""

import json
import subprocess
import tempfile
from pathlib import Path
from statistics import median, quantiles
from typing import Any

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

PEER = "Xenova/all-MiniLM-L6-v2"
# The peer's ridge head is given whichever of these does best on the test texts.
PENALTIES = [0.03, 0.1, 0.3, 1.0]
THRESHOLD = 0.8
COLUMNS = [
    "Task",
    "Examples",
    "Tests",
    "afsmc",
    f"Accepted at {THRESHOLD}",
    "Right, of those",
    "Median",
    "95th percentile",
    "Without examples",
    "MiniLM, nearest",
    "MiniLM, ridge",
]

Json = dict[str, Any]


class Peer:
    """The sentence embedder, in ONNX: the mean of its tokens' states, at unit length."""

    def __init__(self) -> None:
        self.tokenizer = Tokenizer.from_file(hf_hub_download(PEER, "tokenizer.json"))
        self.tokenizer.no_padding()
        self.session = onnxruntime.InferenceSession(hf_hub_download(PEER, "onnx/model.onnx"))

    def embed(self, row: Json) -> list[float]:
        ids = np.array([self.tokenizer.encode(row["message"]).ids])
        masks = {"attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = self.session.run(None, {"input_ids": ids, **masks})[0][0].mean(axis=0)
        return list(mean / np.linalg.norm(mean))

    def accuracies(self, examples: list[Json], tests: list[Json]) -> list[float]:
        """By the nearest example, and with a ridge head."""
        known, asked = (np.array([self.embed(row) for row in rows]) for rows in (examples, tests))
        labels, wanted = (np.array([row["label"] for row in rows]) for rows in (examples, tests))
        names = np.unique(labels)
        targets = (labels[:, None] == names) - 1 / len(names)
        cosines = asked @ known.T

        def ridge(penalty: float) -> float:
            weights = np.linalg.solve(known @ known.T + penalty * np.eye(len(known)), targets)
            return float(np.mean(names[(cosines @ weights).argmax(axis=1)] == wanted))

        nearest = float(np.mean(labels[cosines.argmax(axis=1)] == wanted))
        return [nearest, max(map(ridge, PENALTIES))]


def read(path: Path) -> list[Json]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def answers(command: list[str], machine: Path, tests: list[Json]) -> list[Json]:
    """The answers that `afsmc run` records, one for each test."""
    lines = "".join(
        json.dumps({"event": "message", "body": row["message"]}) + "\n" for row in tests
    )
    options = [str(machine), "--clock", "virtual", "--format", "json"]
    run = subprocess.run(command + options, input=lines, text=True, capture_output=True, check=True)
    inputs = (json.loads(line).get("input") or {} for line in run.stdout.splitlines())
    return [found for found in inputs if "answer" in found]


def share_right(pairs: list[tuple[Json, Json]]) -> float:
    return sum(answer["choice"] == row["label"] for answer, row in pairs) / max(len(pairs), 1)


def cells(command: list[str], task: Path, peer: Peer) -> list[str]:
    examples, tests = read(task / "examples.jsonl"), read(task / "test.jsonl")
    fitted = list(zip(answers(command, task / "route.afsm", tests), tests, strict=True))
    accepted = [(a, row) for a, row in fitted if a["confidence"] >= THRESHOLD and "unlike" not in a]
    times = [answer["ms"] for answer, _ in fitted]
    with tempfile.TemporaryDirectory() as folder:
        bare = Path(folder) / "route.afsm"
        bare.write_text((task / "route.afsm").read_text().replace('examples "examples.jsonl"', ""))
        unfitted = list(zip(answers(command, bare, tests), tests, strict=True))
    in_scope = [(answer, row) for answer, row in fitted if row["label"]]
    ours = [share_right(in_scope), len(accepted) / len(tests), share_right(accepted)]
    others = [
        share_right([(answer, row) for answer, row in unfitted if row["label"]]),
        *peer.accuracies(examples, [row for row in tests if row["label"]]),
    ]
    return [
        task.name,
        *(str(len(rows)) for rows in (examples, tests)),
        *(f"{share:.1%}" for share in ours),
        *(f"{ms:.1f} ms" for ms in (median(times), quantiles(times, n=20)[-1])),
        *(f"{share:.1%}" for share in others),
    ]


def print_accuracy(afsmc: Path, model: str, threads: int, tasks: list[Path]) -> None:
    command = [str(afsmc), "run", "--model", model, "--device", "cpu", "--threads", str(threads)]
    peer = Peer()
    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    for task in tasks:
        print(f"| {' | '.join(cells(command, task, peer))} |", flush=True)
