#!/usr/bin/env python3
"""Compares the fluid example with the same method in NumPy.

Usage: check.py KERNELGRAPH [more arguments for `kernelgraph run`]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Field = NDArray[np.float64]

FRAMES, ROUNDS, LIFT = 24, 32, 0.08
TOLERANCE = 2e-3


def shifted(field: Field, dx: int, dy: int) -> Field:
    height, width = field.shape
    return np.pad(field, 1, mode="edge")[1 + dy : 1 + dy + height, 1 + dx : 1 + dx + width]


def sample(field: Field, x: Field, y: Field) -> Field:
    height, width = field.shape
    left, top = np.floor(x).astype(int), np.floor(y).astype(int)
    result = np.zeros_like(field)
    for dx, across in enumerate((left + 1 - x, x - left)):
        for dy, down in enumerate((top + 1 - y, y - top)):
            result += across * down * field[(top + dy).clip(0, height - 1), (left + dx).clip(0, width - 1)]
    return result


def simulate(height: int, width: int) -> dict[str, Field]:
    u, v, smoke, pressure = np.zeros((4, height, width))
    y, x = np.indices((height, width))
    source = np.exp(-((x - 0.5 * width) ** 2 + (y - 0.85 * height) ** 2) / 49)
    for frame in range(FRAMES):
        u, v, smoke = [sample(field, x - u, y - v) for field in (u, v, smoke)]
        u = u * (1 - source) + 1.5 * np.sin(0.11 * frame) * source
        v = (v - LIFT * smoke) * (1 - source) - 3 * source
        smoke = 0.997 * smoke * (1 - source) + source
        outflow = (shifted(u, 1, 0) - shifted(u, -1, 0) + shifted(v, 0, 1) - shifted(v, 0, -1)) / 2
        for _ in range(ROUNDS):
            around = sum(shifted(pressure, dx, dy) for dx, dy in ((-1, 0), (1, 0), (0, -1), (0, 1)))
            pressure = (0.999 * around - outflow) / 4
        u = u - (shifted(pressure, 1, 0) - shifted(pressure, -1, 0)) / 2
        v = v - (shifted(pressure, 0, 1) - shifted(pressure, 0, -1)) / 2
    return {"velocity": np.dstack([u, v]), "smoke": smoke}


def main() -> None:
    graph = Path(__file__).with_name("fluid.toml")
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--runs", str(FRAMES), "--output", "cells", "--save", folder, *sys.argv[2:]]
        subprocess.run([sys.argv[1], "run", graph, *flags], check=True)
        cells = np.load(Path(folder, "cells.npy"))
    for name, expected in simulate(*cells.shape).items():
        error = np.abs(cells[name] - expected).max()
        print(f"{name}: up to {np.abs(expected).max():.2f}, off by at most {error:.1e}")
        if not error <= TOLERANCE:
            sys.exit(f"{name} differs from NumPy's by more than {TOLERANCE}")


if __name__ == "__main__":
    main()
