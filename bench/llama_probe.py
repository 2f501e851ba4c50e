"""llama.cpp behind the lines of `afsmc probe`: `llama_probe.py GGUF THREADS flash|plain SLOTS`.

Its `ms` counts evaluation alone, where afsmc's also counts parsing and tokenising. Its first line
gives the time and memory of Python and the imports, so that they can be left out.
"""

import json
import math
import resource
import sys
import time

import llama_cpp
import numpy as np


def main(path: str, threads: int, flash: bool, slots: int) -> None:
    print(json.dumps({"base": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss}), flush=True)
    model = llama_cpp.Llama(
        path,
        n_ctx=slots,
        n_threads=threads,
        n_threads_batch=threads,
        flash_attn=flash,
        verbose=False,
    )

    def tokenize(text: str) -> list[int]:
        return list(model.tokenize(text.encode(), add_bos=False, special=True))

    cached: list[int] = []
    for line in sys.stdin:
        request = json.loads(line)
        prompt = tokenize(request["prompt"])
        candidates = [tokenize(candidate)[0] for candidate in request.get("candidates", [])]
        shared = llama_cpp.Llama.longest_token_prefix(cached, prompt)
        kept = min(shared, len(prompt) - 1)
        cached, tokens = prompt, prompt[kept:]

        started = time.perf_counter()
        model.n_tokens = kept
        for _ in range(request.get("max_tokens", 1)):
            model.eval(tokens)
            pointer = llama_cpp.llama_get_logits_ith(model.ctx, -1)
            logits = np.ctypeslib.as_array(pointer, (model.n_vocab(),))
            if not candidates:
                tokens = [int(logits.argmax())]
        ms = (time.perf_counter() - started) * 1000

        weights = [math.exp(logits[token]) for token in candidates]
        probabilities = [weight / sum(weights) for weight in weights]
        reply = {"probabilities": probabilities, "new_tokens": len(prompt) - shared, "ms": ms}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3] == "flash", int(sys.argv[4]))
