#!/usr/bin/env python3
"""Prints what Hugging Face transformers gives for five prompts, as the JSON that check.py reads.

Usage: reference.py [STRIDE] > reference.json

Of the first logits it keeps every STRIDE-th; 1 keeps all. It needs torch and transformers.
"""

import json
import sys

import torch
from transformers import AutoTokenizer, GPT2LMHeadModel

MODELS = ["distilbert/distilgpt2", "openai-community/gpt2"]
TOKENS = 32
PROMPTS = [
    "The best way to learn a language is",
    "Hello",
    "def fibonacci(n):\n    if n < 2:",
    "In 1969, a naïve café owner in Zürich said: “",
    # Longer than one prefill run.
    "A graph of small kernels runs on the graphics card. Each kernel reads some buffers and writes others, and "
    "the order between them follows from what they read and write. Work that no output needs is dropped before "
    "anything is compiled. What is left is merged wherever that is safe, so that the card is asked to start as "
    "few jobs as possible. The reason why this matters is",
]


@torch.no_grad()
def cases(name: str, stride: int) -> list[dict[str, object]]:
    tokenizer, model = AutoTokenizer.from_pretrained(name), GPT2LMHeadModel.from_pretrained(name).eval()
    found: list[dict[str, object]] = []
    for text in PROMPTS:
        prompt = tokenizer(text, return_tensors="pt")
        logits = model(**prompt).logits[0, -1, ::stride].tolist()
        sequence = model.generate(**prompt, max_new_tokens=TOKENS, do_sample=False, eos_token_id=None, pad_token_id=0)
        tokens = sequence[0, prompt["input_ids"].shape[1] :].tolist()
        found.append({"text": text, "tokens": tokens, "logits": [round(logit, 5) for logit in logits]})
    return found


if __name__ == "__main__":
    every = int(sys.argv[1]) if len(sys.argv) > 1 else 251
    print(json.dumps({"stride": every, "models": {name: cases(name, every) for name in MODELS}}))
