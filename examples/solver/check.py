#!/usr/bin/env python3
"""Compares the solver example with SciPy, and checks how it reads files.

Usage: check.py SOLVER
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import io, sparse
from scipy.sparse.linalg import cg

Vector = NDArray[np.floating]

GENERAL = "%%MatrixMarket matrix coordinate real general\n"
SYMMETRIC = "%%MatrixMarket matrix coordinate real symmetric\n"
SMALL = SYMMETRIC + "2 2 3\n1 1 4\n2 1 1\n2 2 3\n"

# Each is the matrix [[4, 1], [1, 3]].
SPELLINGS = {
    "Windows": SMALL.replace("\n", "\r\n").encode("utf-8-sig"),
    "old Mac": SMALL.replace("\n", "\r").encode(),
    "UTF-16": SMALL.encode("utf-16"),
    "capitals, tabs, comments": SMALL.upper().replace(" ", "\t").replace("\n", "\n\n% é\n").encode(),
    "upper triangle, Fortran": (SYMMETRIC + "2 2 3\n1 1 0.4D+01\n1 2 +1.\n2 2 3").encode(),
    "repeated cells": (GENERAL + "2 2 5\n2 2 3\n1 1 1\n1 2 1\n2 1 1\n1 1 3\n").encode(),
    "dense": b"%%MatrixMarket matrix array integer symmetric\n2 2\n4\n1\n3\n",
}

# What the error must say, for each file.
MISTAKES = {
    "the file is empty": "",
    "line 1: expected a banner": "2 2 3\n",
    "not `complex`": SMALL.replace("real", "complex"),
    "line 2: the number of rows": GENERAL + "99999999999 99999999999 1\n1 1 1\n",
    "must be square": GENERAL + "1 2 1\n1 1 1\n",
    "line 3: the row must be from 1 to 2, not `0`": SMALL.replace("1 1 4", "0 0 4"),
    "line 3: `4,5`": SMALL.replace("4", "4,5"),
    "line 3: `nan`": SMALL.replace("4", "nan"),
    "ends after 2 of its 3": SMALL.removesuffix("2 2 3\n"),
    "line 6: more entries": SMALL + "1 1 1\n",
    "line 6: a `symmetric` file lists one triangle": SMALL.replace("2 2 3", "2 2 4", 1) + "1 2 1\n",
    "not symmetric": SMALL.replace("symmetric", "general"),
    "entry (2, 2) is 0": GENERAL + "16000000 16000000 1\n1 1 1\n",
    "not positive definite in f32": SMALL.replace("2 1 1", "2 1 -9"),
}


class Solver:
    """Runs the example on files in a scratch folder."""

    def __init__(self, program: str, folder: Path) -> None:
        self.program = program
        self.a, self.b, self.x = (folder / name for name in ("matrice à lire.mtx", "b.mtx", "x.mtx"))

    def run(self, *options: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run([self.program, self.a, *options], capture_output=True, text=True, timeout=300)

    def solve(self, b: Vector, *options: str) -> tuple[Vector, int]:
        io.mmwrite(self.b, b[:, None], symmetry="general")
        done = self.run(f"--rhs={self.b}", f"--save={self.x}", *options)
        iterations = re.search(r"iterations: (\d+)", done.stdout)
        assert done.returncode == 0 and iterations, done.stderr
        return io.mmread(self.x).ravel(), int(iterations[1])

    def refuses(self, message: str, *options: str) -> None:
        done = self.run(*options)
        assert done.returncode == 1 and message in done.stderr, f"expected {message!r}, got {done.stderr!r}"


def poisson(side: int) -> sparse.csr_array:
    line = sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], shape=(side, side))
    return sparse.csr_array(sparse.kronsum(line, line))


def compare(solver: Solver, name: str, a: sparse.csr_array, b: Vector, *options: str) -> None:
    io.mmwrite(solver.a, a, symmetry="symmetric")
    found, iterations = solver.solve(b, *options)
    steps: list[None] = []
    expected, failed = cg(a.astype(np.float32), b.astype(np.float32), rtol=1e-4, callback=lambda _: steps.append(None))
    difference = np.linalg.norm(found - expected) / np.linalg.norm(expected)
    print(f"{name}: {iterations} iterations, SciPy {len(steps)}; the solutions differ by {difference:.1e}")
    assert not failed and abs(iterations - len(steps)) <= 0.05 * len(steps) and difference < 1e-4


def check_files(solver: Solver) -> None:
    for name, contents in SPELLINGS.items():
        solver.a.write_bytes(contents)
        assert np.allclose(solver.solve(np.array([6.0, 7.0]))[0], [1, 2]), name
    for scale in (0, 1e-30, 1e30):
        assert np.allclose(solver.solve(np.array([6.0, 7.0]) * scale)[0], [scale, 2 * scale], atol=0), scale
    solver.refuses("has not converged", "--max-iterations=1")
    for message, text in MISTAKES.items():
        solver.a.write_text(text)
        solver.refuses(message)
    print(f"{len(SPELLINGS)} spellings are read, and {len(MISTAKES)} mistakes are explained")


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    random = np.random.default_rng(1)
    with tempfile.TemporaryDirectory() as folder:
        solver = Solver(sys.argv[1], Path(folder))
        compare(solver, "Poisson, 256 x 256", poisson(256), np.ones(256 * 256))
        # Past 65,536 rows a dot product takes a second level. `--bench` compares the baseline too.
        rows = 70_001
        links = sparse.coo_array((random.random(3 * rows), random.integers(rows, size=(2, 3 * rows))), (rows, rows))
        links = links + links.T
        uneven = sparse.csr_array(sparse.diags(links.sum(axis=1) + 1) - links)
        compare(solver, "random, 70,001 rows", uneven, random.normal(size=rows), "--bench=1")
        check_files(solver)


if __name__ == "__main__":
    main()
