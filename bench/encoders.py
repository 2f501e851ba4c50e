"""The encoder's pass and a whole probe, beside ONNX Runtime's int8 pass of the same encoder."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import mean, median

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from accuracy import PEER, answers, read
from table import Row

OURS = "sentence-transformers/all-MiniLM-L6-v2"
ROUNDS = 5


def peer_times(texts: list[str], threads: int) -> list[float]:
    """The pass alone, in milliseconds. The session ends with it, since its threads spin."""
    tokenizer = Tokenizer.from_file(hf_hub_download(PEER, "tokenizer.json"))
    tokenizer.no_padding()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    model = hf_hub_download(PEER, "onnx/model_quantized.onnx")
    session = onnxruntime.InferenceSession(model, options)
    times = []
    for text in texts:
        ids = np.array([tokenizer.encode(text).ids])
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": ids * 0}
        started = time.perf_counter()
        session.run(None, feed)
        times.append((time.perf_counter() - started) * 1000)
    return times


def own_times(bench: list[str], texts: list[str], threads: int) -> list[float]:
    files = ["config.json", "tokenizer.json", "model.safetensors"]
    folder = [Path(hf_hub_download(OURS, name)).parent for name in files][-1]
    command = [*bench, str(folder), str(threads)]
    line = json.dumps(texts)
    run = subprocess.run(command, input=line, text=True, capture_output=True, check=True)
    return [float(ms) for ms in json.loads(run.stdout)]


def fit_seconds(command: list[str], task: Path) -> float:
    """From the start to the end of a run that finds the weights packed, and no fit."""
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"AFSMC_CACHE": cache}
        for _ in range(2):
            for fit in Path(cache).glob("probes/*"):
                fit.unlink()
            started = time.perf_counter()
            run = [*command, str(task / "route.afsm")]
            subprocess.run(run, input="", capture_output=True, env=environment, check=True)
        return time.perf_counter() - started


def rows(afsmc: Path, bench: list[str], threads: int, task: Path) -> Iterator[Row]:
    """A sample is one round's median or mean over a part of the task's messages."""
    command = [str(afsmc), "run", "--device", "cpu", "--threads", str(threads)]
    tests = read(task / "test.jsonl")
    peers: dict[str, list[float]] = {}
    own, whole = [], []
    for first in range(ROUNDS):
        part = tests[first::ROUNDS]
        texts = [row["message"] for row in part]
        # Where cores are far apart, it does better on one.
        for count in sorted({1, threads}):
            setting = f"ONNX Runtime, int8, threads: {count}"
            peers.setdefault(setting, []).append(median(peer_times(texts, count)))
        own.append(median(own_times(bench, texts, threads)))
        whole.append([answer["ms"] for answer in answers(command, task / "route.afsm", part)])
    yield Row(f"`{task.name}`: the small encoder's pass", "ms", own, peers)
    yield Row("a whole probe, median", "ms", [median(times) for times in whole], peers)
    yield Row("a whole probe, mean", "ms", [mean(times) for times in whole], peers)
    print(f"| fitting its examples | {fit_seconds(command, task):.1f} s | | | |")
