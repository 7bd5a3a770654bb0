"""What runs in a Dask worker: its one device, and the programs that it has compiled."""

import functools
import hashlib
import itertools
import pickle
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import cloudpickle
import distributed
import locket
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import as_array
from ._device import Device, adapters, open_device
from ._graph import Graph
from ._handles import name_of

PROGRAMS_KEPT = 32
"""Blocks at the edges of three axes come in up to 27 shapes."""

_compiling = threading.Lock()


def _place() -> int:
    """This process's place among the workers of its machine. Outside a worker's task it is the first."""
    try:
        worker = distributed.get_worker()
    except ValueError:
        return 0
    return _claim_place(Path(worker.local_directory).parent)[0]


@functools.cache
def _claim_place(shared: Path) -> tuple[int, object]:
    """The first free place among the workers that share a folder, and the lock that keeps it until the process ends."""
    for place in itertools.count():
        lock = locket.lock_file(shared / f"kernelgraph-{place}.lock", timeout=0)
        try:
            lock.acquire()
        except locket.LockError:
            continue
        return place, lock
    raise AssertionError("there is always another place")


def device(choices: Sequence[int | str] | None) -> Device:
    """By default the choices are the adapters like the best, as another backend would offer the same GPUs again."""
    found = adapters() if choices is None else []
    alike = [it.index for it in found if (it.backend, it.kind) == (found[0].backend, found[0].kind)]
    candidates = choices or alike
    return open_device(candidates[_place() % len(candidates)] if candidates else None)


@dataclass(frozen=True)
class Job:
    """A graph and what is asked of it. The graph stays pickled until a worker has to compile it."""

    digest: str
    graph: bytes = field(compare=False, repr=False)
    values: Mapping[str, object] = field(compare=False)
    inputs: tuple[str, ...]
    output: str
    setup: tuple[str, ...]
    devices: tuple[int | str, ...] | None

    @classmethod
    def of(
        cls,
        graph: Graph,
        inputs: Sequence[str],
        output: str,
        values: Mapping[Any, object] | None,
        setup: Sequence[str],
        devices: Sequence[int | str] | None,
    ) -> Self:
        pickled, named = cloudpickle.dumps(graph), {name_of(name): it for name, it in (values or {}).items()}
        settings = cloudpickle.dumps(named)
        digest = hashlib.sha256(pickled + settings).hexdigest()
        phases = (setup,) if isinstance(setup, str) else tuple(setup)
        return cls(
            digest, pickled, pickle.loads(settings), tuple(inputs), output, phases, tuple(devices) if devices else None
        )

    def run(self, inputs: Mapping[str, ArrayLike]) -> NDArray[Any]:
        arrays = {name: as_array(it, name) for name, it in inputs.items()}
        with _compiling:
            compiled = _compile(self, tuple((name, it.shape, it.dtype) for name, it in arrays.items()))
        return compiled.run(arrays)


class _Compiled:
    """A job's program for one shape of block. The threads of a worker take turns to queue their calls."""

    def __init__(self, job: Job, zeros: Mapping[str, NDArray[Any]]) -> None:
        graph: Graph = pickle.loads(job.graph)
        self.job, self.lock = job, threading.Lock()
        self.program = graph.compile(job.output, device=device(job.devices), inputs=zeros, set=job.values)
        stats = [self.program.stats(phase) for phase in (*job.setup, None)]
        has_memory = any(it.counts_runs or {*it.persistent_writes} - zeros.keys() for it in stats)
        self.state = self.program.save_state() if has_memory else None

    def run(self, arrays: Mapping[str, NDArray[Any]]) -> NDArray[Any]:
        with self.lock:
            if self.state:
                self.program.restore_state(self.state)
            for name, array in arrays.items():
                self.program.write(name, array)
            runs = [self.program.run(phase) for phase in (*self.job.setup, None)]
            result = self.program.read_later(self.job.output)
        for run in runs:
            run.wait()
        return result.wait()


@functools.lru_cache(PROGRAMS_KEPT)
def _compile(job: Job, inputs: tuple[tuple[str, tuple[int, ...], np.dtype[Any]], ...]) -> _Compiled:
    return _Compiled(job, {name: np.zeros(shape, dtype) for name, shape, dtype in inputs})
