"""Writes what the transformers library makes of published encoders, as encoders.json.

Run it with `torch` and `transformers` installed.
"""

import json
from pathlib import Path

import torch
import transformers

MODELS = ["all-MiniLM-L6-v2", "all-mpnet-base-v2", "paraphrase-multilingual-MiniLM-L12-v2"]
# The last is long enough for MPNet's widest bucket of distances.
TEXTS = [
    "I lost my card",
    "O\u00f9 est ma carte? \u6211\u7684\u5361 [SEP] </s> na\u00efve 12.50",
    " ".join(f"On day {day} the parcel was still not here." for day in range(15)),
]


def states(name: str) -> list[list[list[int]]]:
    """For each text, in hundredths: every eighth dimension of each of four tokens' states."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModel.from_pretrained(name)
    found = []
    for text in TEXTS:
        with torch.no_grad():
            tokens = tokenizer(text, return_tensors="pt", split_special_tokens=True)
            last = model(**tokens).last_hidden_state[0]
        found.append((last[[0, 1, -2, -1], ::8] * 100).round().int().tolist())
    return found


if __name__ == "__main__":
    names = [f"sentence-transformers/{model}" for model in MODELS]
    reference = {"texts": TEXTS, "states": {name: states(name) for name in names}}
    text = json.dumps(reference, separators=(",", ":"))
    Path(__file__).with_name("encoders.json").write_text(text + "\n")
