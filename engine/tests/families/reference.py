"""Writes what the transformers library makes of a small model of each family, as NAME.json.

Run it with `torch` and `transformers` installed. The weights are not kept: `Tiny::with_tensors`
draws the same numbers.
"""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tokenizers
import torch
import transformers
from tokenizers import pre_tokenizers

Json = dict[str, Any]

TEXT = (
    "The caf\u00e9 opens at 1030, and it's full by 1245. We'll meet there, in the corner:\n\n"
    "  she'd like the tea, and they're paying 2048 for the rest of the week. "
)
# The third has a combining accent, which only Qwen's tokenizer joins to its letter.
PROMPTS = ["The", "it's 20481030.\n\n  We'LL", "the cafe\u0301 zebra", TEXT + "<|end|>", TEXT * 4]
CANDIDATES = list("!#$%&()*+-/;<=>?@[]^_{|}")
SLOW_KEY_BIAS = 200.0

SHARED: Json = {
    "hidden_act": "silu",
    "hidden_size": 128,
    "intermediate_size": 192,
    "num_hidden_layers": 2,
    "num_key_value_heads": 1,
    "rms_norm_eps": 1e-6,
    "vocab_size": 330,
    "eos_token_id": 301,
}
QWEN: Json = {"max_position_embeddings": 32768, "rope_theta": 1e6, "use_sliding_window": False}
# As the models' makers write them, apart from the sizes.
CONFIGS: dict[str, Json] = {
    "llama3": {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "attention_bias": False,
        "mlp_bias": False,
        "head_dim": 64,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 131072,
        "rope_theta": 5e5,
        "rope_scaling": {
            "rope_type": "llama3",
            "factor": 32.0,
            "low_freq_factor": 1.0,
            "high_freq_factor": 4.0,
            "original_max_position_embeddings": 128,
        },
        "tie_word_embeddings": True,
    },
    "qwen2": QWEN
    | {
        "architectures": ["Qwen2ForCausalLM"],
        "model_type": "qwen2",
        "hidden_size": 448,
        "num_attention_heads": 7,
        "sliding_window": 16,
        "max_window_layers": 1,
        "tie_word_embeddings": False,
    },
    "qwen3": QWEN
    | {
        "architectures": ["Qwen3ForCausalLM"],
        "model_type": "qwen3",
        "attention_bias": False,
        "head_dim": 128,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "rope_scaling": None,
        "sliding_window": None,
        "tie_word_embeddings": True,
    },
}


def noise() -> Iterator[float]:
    state = 7
    while True:
        state = (state * 6364136223846793005 + 1) % 2**64
        yield (state >> 40) / 2**23 - 1


def randomise(model: torch.nn.Module) -> None:
    source = noise()
    for name, tensor in model.named_parameters():
        values = torch.tensor([next(source) for _ in range(tensor.numel())]).view(tensor.shape)
        if tensor.dim() == 2:
            values = 2 * values / math.sqrt(tensor.shape[1])
        elif not name.endswith("bias"):
            values = 1 + values / 2
        if name.endswith("k_proj.bias"):
            # Qwen2's key biases reach the hundreds, in the pairs that turn slowest.
            values[31::32] *= SLOW_KEY_BIAS
        tensor.data = values


def train_tokenizer(is_qwen: bool) -> tokenizers.Tokenizer:
    """The family's own pipeline around a small vocabulary."""
    digits = r"\p{N}" if is_qwen else r"\p{N}{1,3}"
    pattern = (
        rf"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|{digits}"
        r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    )
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(ignore_merges=not is_qwen))
    if is_qwen:
        tokenizer.normalizer = tokenizers.normalizers.NFC()
    split = pre_tokenizers.Split(tokenizers.Regex(pattern), "isolated")
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([split, as_bytes])
    tokenizer.post_processor = tokenizers.processors.ByteLevel(trim_offsets=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = tokenizers.trainers.BpeTrainer(vocab_size=300, initial_alphabet=alphabet)
    tokenizer.train_from_iterator([TEXT, " caf\u00e9 2048"], trainer)
    saved = json.loads(tokenizer.to_str())
    # No merges lead to this word, so only `ignore_merges` finds it.
    saved["model"]["vocab"]["\u0120zebra"] = 300
    tokenizer = tokenizers.Tokenizer.from_str(json.dumps(saved))
    tokenizer.add_special_tokens(["<|end|>"])
    return tokenizer


def reference(published: Json) -> Json:
    config = transformers.AutoConfig.for_model(**json.loads(json.dumps(published)))
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    randomise(model)
    tokenizer = train_tokenizer(published["model_type"] != "llama")
    candidates = [tokenizer.token_to_id(candidate) for candidate in CANDIDATES]
    cases = []
    for prompt in PROMPTS:
        # After a digit, no candidate joins the prompt's last token.
        tokens = tokenizer.encode(prompt + "7").ids
        logs = model(torch.tensor([tokens])).logits[0, -1, candidates].log_softmax(0)
        rounded = [round(log, 3) for log in logs.tolist()]
        cases.append({"prompt": prompt + "7", "tokens": len(tokens), "logs": rounded})
    return {
        "configs": [published, json.loads(config.to_json_string())],
        "tensors": [[name, list(tensor.shape)] for name, tensor in model.named_parameters()],
        "tokenizer": json.loads(tokenizer.to_str()),
        "candidates": CANDIDATES,
        "cases": cases,
    }


if __name__ == "__main__":
    for family, own in CONFIGS.items():
        parts = reference(SHARED | own).items()
        lines = (f'"{key}": {json.dumps(value, ensure_ascii=False)}' for key, value in parts)
        Path(__file__).with_name(f"{family}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
