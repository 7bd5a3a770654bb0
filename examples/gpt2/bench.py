#!/usr/bin/env python3
"""Times decoding against PyTorch on a CUDA device: batch 1, f32, greedy, generated weights.

Usage: bench.py EXAMPLE [LAYERS [TOKENS]]
"""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional
from transformers import GPT2Config, GPT2LMHeadModel

Generate = Callable[[], list[int]]
KEPT_ALIVE: list[object] = []


def median_seconds(work: Callable[[], object]) -> float:
    times: list[float] = []
    for _ in range(6):
        torch.cuda.synchronize()
        start = time.perf_counter()
        work()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def eager(model: GPT2LMHeadModel, count: int) -> Generate:
    """transformers' own forward pass and cache, without the overhead of `generate`."""

    def generate() -> list[int]:
        token, cache, tokens = torch.tensor([[1]], device="cuda"), None, []
        for _ in range(count):
            output = model(token, past_key_values=cache, use_cache=True)
            token, cache = output.logits.argmax(-1), output.past_key_values
            tokens.append(token)
        return torch.cat(tokens).flatten().tolist()

    return generate


def graphed(model: GPT2LMHeadModel, count: int) -> Generate:
    """One step over a static cache that is just long enough, replayed from a CUDA Graph with no wait between."""
    body, heads = model.transformer, model.config.n_head
    caches = torch.zeros(len(body.h), 2, heads, count, 64, device="cuda")
    tokens = torch.ones(count + 1, dtype=torch.long, device="cuda")
    position = torch.zeros(1, dtype=torch.long, device="cuda")
    places = torch.arange(count, device="cuda")

    def attend(qkv: Tensor, cache: Tensor, mask: Tensor) -> Tensor:
        cache.index_copy_(2, position, qkv[1:])
        scores = torch.baddbmm(mask, qkv[0], cache[0].transpose(1, 2), alpha=64**-0.5)
        return torch.bmm(scores.softmax(-1), cache[1]).view(1, -1)

    def step() -> None:
        hidden = body.wte(tokens[position]) + body.wpe(position)
        mask = torch.where(places <= position, 0.0, -torch.inf).view(1, 1, -1)
        for block, cache in zip(body.h, caches):
            qkv = block.attn.c_attn(block.ln_1(hidden)).view(3, heads, 1, 64)
            hidden = hidden + block.attn.c_proj(attend(qkv, cache, mask))
            hidden = hidden + block.mlp.c_proj(functional.gelu(block.mlp.c_fc(block.ln_2(hidden)), approximate="tanh"))
        position.add_(1)
        tokens.index_copy_(0, position, model.lm_head(body.ln_f(hidden)).argmax(-1))

    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()

    def generate() -> list[int]:
        position.zero_()
        for _ in range(count):
            graph.replay()
        return tokens[1:].tolist()

    # The graph holds only addresses, so the step's tensors must outlive it.
    KEPT_ALIVE.append(step)
    return generate


@torch.inference_mode()
def main(example: str, layers: int = 6, count: int = 128) -> None:
    printed = subprocess.check_output([example, f"--bench={layers}", f"--tokens={count}"], text=True)
    ours, as_written = map(json.loads, printed.splitlines())
    torch.manual_seed(0)
    model = GPT2LMHeadModel(GPT2Config(n_layer=layers, initializer_range=0.1)).cuda().eval()
    peers = {"PyTorch, eager": eager(model, count), "PyTorch, CUDA Graph": graphed(model, count)}
    first, second = (generate() for generate in peers.values())
    assert first == second, "the two PyTorch baselines give different tokens"
    source, target = torch.empty(2, 1 << 28, device="cuda")
    bandwidth = 2 * source.nbytes / median_seconds(lambda: target.copy_(source))

    print(f"{torch.cuda.get_device_name()}, {layers} layers, {count} tokens; copies at {bandwidth / 1e9:.0f} GB/s")
    for name, run in {"kernelgraph": ours, "--no-optimize": as_written}.items():
        share = run["bytes_per_second"] / bandwidth
        print(f"{name:22}{run['tokens_per_second']:7.0f} tokens/s, {run['dispatches']} dispatches, {share:.0%} of that")
    for name, generate in peers.items():
        rate = count / median_seconds(generate)
        print(f"{name:22}{rate:7.0f} tokens/s; kernelgraph is {ours['tokens_per_second'] / rate:.2f}x")


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
