#!/usr/bin/env python3
"""Compares the example's tokens and first logits with those of Hugging Face transformers."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

TOLERANCE = 1e-3


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("example", help="the built gpt2 example")
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--prompts", type=int, default=5)
    parser.add_argument("--tokens", type=int, default=32)
    parser.add_argument("--reference", type=Path, default=Path(__file__).with_name("reference.json"))
    arguments, passed_on = parser.parse_known_args()
    reference = json.loads(arguments.reference.read_text())
    cases = reference["models"][arguments.model][: arguments.prompts]
    command = [arguments.example, "--json", f"--model={arguments.model}", f"--tokens={arguments.tokens}", *passed_on]
    command += [f"--prompt={case['text']}" for case in cases]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    failed = 0
    for case, ours in zip(cases, map(json.loads, lines), strict=True):
        pairs = zip(case["logits"], ours["logits"][:: reference["stride"]], strict=True)
        error = max(abs(expected - found) for expected, found in pairs)
        same = ours["tokens"] == case["tokens"][: arguments.tokens]
        print(f"{case['text'][:36]!r:42} tokens {'equal' if same else 'DIFFER'}, logits within {error:.1e}")
        failed += not same or error > TOLERANCE
    print(f"{len(cases) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
