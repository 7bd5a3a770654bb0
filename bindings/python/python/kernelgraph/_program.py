"""Compiled graphs."""

import json
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arrays import Layouts, as_array
from ._errors import Error
from ._exit import Lifetime
from ._handles import Named, name_of

T_co = TypeVar("T_co", covariant=True)


class Pending(Generic[T_co]):
    """The result of work that is already queued. Dropping it does not cancel the work."""

    __slots__ = ("_decode", "_native", "_program", "_result")

    def __init__(
        self, program: "Program", native: _native.Pending, decode: Callable[[NDArray[np.uint8]], T_co] | None
    ) -> None:
        # A program that is dropped cancels its runs.
        self._program, self._native, self._decode = program, native, decode
        self._result: T_co | None = None

    def wait(self) -> T_co:
        """Blocks until the result is there, or Ctrl-C is pressed. Other threads run meanwhile."""
        try:
            raw = self._native.wait()
        except Error:
            self._program._lifetime.has_raised = True
            raise
        if self._decode:
            if raw is not None:
                self._result = self._decode(raw)
            elif self._result is None:
                raise Error("the read has failed already, or another thread is waiting for it")
        return cast("T_co", self._result)


@dataclass(frozen=True)
class Stats:
    """What compiling a phase came to."""

    kernels: list[str]
    """Those that went into a pipeline."""
    dispatches: int
    """Those of one run, with counts at their initial values and each `while` at its greatest."""
    device_bytes: int
    rewrites: str
    """What was fused, batched and restructured, and why the rest was not."""
    warnings: list[str]
    """What works but deserves a look."""
    persistent_writes: list[str]
    """The resources in which a run leaves something for the next."""
    counts_runs: bool
    """Whether the graph uses the number of the run."""


class Program:
    """A graph that is compiled, to be run any number of times. It comes from `Graph.compile`.

    Calls take effect in their order, and `run` does not wait for the device. As a context manager it closes itself.
    """

    def __init__(self, native: _native.Program, layouts: Layouts, *, has_tasks: bool) -> None:
        self._native, self._layouts, self._lifetime = native, layouts, Lifetime(native, has_tasks)
        self._lifetime.follow(self)

    def run(self, phase: str | None = None) -> Pending[None]:
        """Queues a run of a phase, or of the nodes that have none. It blocks only while a dozen or more are unfinished.

        The result can be dropped. The next `read` or `finish` then raises its error.
        """
        self._lifetime.has_raised = False
        return Pending(self, self._native.run(phase), None)

    def read(
        self, output: Named, *, start: int | None = None, stop: int | None = None, level: int | None = None
    ) -> NDArray[Any]:
        """An output as it is after the calls so far, with its shape.

        `start` and `stop` give a flat range of a buffer's elements, and `level` a texture's mip level.
        """
        return self.read_later(output, start=start, stop=stop, level=level).wait()

    def read_later(
        self, output: Named, *, start: int | None = None, stop: int | None = None, level: int | None = None
    ) -> Pending[NDArray[Any]]:
        """Queues a `read`, so that further runs can be queued before its array is needed."""
        layout = self._layouts[name_of(output)]
        span, shape = layout.part(start, stop, level)
        return Pending(self, self._native.read(layout.name, span), lambda raw: layout.decode(raw, shape))

    def write(self, target: Named, data: ArrayLike, *, start: int | None = None, level: int | None = None) -> None:
        """Replaces the contents of a persistent resource, or some elements from `start`, or one mip level.

        The array has that shape or is flat. It is converted to the resource's type, unless a value does not fit.
        """
        layout = self._layouts[name_of(target)]
        array = as_array(data, layout.name)
        span, shape = layout.part(start, None if start is None else start + array.size, level)
        if start is not None and array.ndim > 1:
            raise Error(f"`start` counts elements, so the array for `{layout.name}` must be flat", "value")
        # Another shape of the same size is more likely to be transposed than meant.
        is_alike = array.ndim < 2 or len(shape) < 2 or array.squeeze().shape == tuple(it for it in shape if it != 1)
        if array.size != math.prod(shape) or not is_alike:
            raise Error(f"`{layout.name}` has the shape {shape}, and the array has {array.shape}", "binding")
        self._native.write(layout.name, span, layout.encode(array))

    def set(self, parameter: Named, value: object) -> None:
        """Gives a parameter or count a new value for the runs that follow. If anything does not fit, nothing changes."""
        self._native.set(name_of(parameter), value)

    def swap(self, a: Named, b: Named) -> None:
        """Exchanges the contents of two persistent resources of one size."""
        self._native.swap(name_of(a), name_of(b))

    def resize(self, resource: Named, shape: int | Sequence[int]) -> None:
        """Gives a buffer or texture the shape that `read` should give, and resizes all that follows it.

        Persistent elements keep their coordinates, and new ones are zeros. Afterwards, run before reading scratch.
        """
        layout = self._layouts[name_of(resource)]
        self._layouts.update(
            self._native.resize(layout.name, layout.size_for([*map(operator.index, np.atleast_1d(shape))]))
        )

    def shape(self, resource: Named) -> tuple[int, ...]:
        """The shape of the array that `read` gives."""
        return self._layouts[name_of(resource)].part(None, None, None)[1]

    def dtype(self, resource: Named) -> np.dtype[Any]:
        """The type of the array that `read` gives."""
        return self._layouts[name_of(resource)].dtype

    def finish(self) -> None:
        """Waits for the calls so far, and raises the error of any that failed."""
        Pending(self, self._native.finish(), None).wait()

    def cancel(self) -> None:
        """Skips the host tasks and the long loops' iterations that have not started. Such a run fails as cancelled."""
        self._native.cancel()

    def exhausted_loops(self) -> list[str]:
        """The names of the `while` loops that stopped at their greatest count in the last run."""
        return self._native.exhausted_loops()

    def save_state(self) -> bytes:
        """All its persistent resources, in the form that the `kernelgraph` command saves and restores too."""
        return self._native.save_state()

    def restore_state(self, saved: bytes) -> None:
        """Puts every persistent resource back as it was saved, on any device. Names, types and shapes must match."""
        self._native.restore_state(bytes(saved))

    def stats(self, phase: str | None = None) -> Stats:
        """What compiling came to, for a phase or for the nodes that have none."""
        return Stats(**json.loads(self._native.describe(phase)))

    def tune(self, seconds: float = 8, *, phase: str | None = None) -> str:
        """Measures other ways to run a phase, and goes on with the quickest that gives the same outputs.

        Candidates run on copies, so no persistent data changes. Afterwards, run before reading scratch. It gives the
        choices as text, for a later `compile`.
        """
        return self._native.tune(phase, seconds).decode()

    def capture(self, *, phase: str | None = None, title: str = "", timed: bool = True) -> bytes:
        """Makes a run, and gives a file for the viewer with the graph, its schedule, its timings and its outputs."""
        return self._native.capture(phase, title, timed)

    def close(self) -> None:
        """Frees its memory. It first waits for the runs that have host tasks, and cancels others."""
        self._lifetime.end()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._lifetime.end(cancel=kind is not None)

    def __reduce__(self) -> str:
        raise TypeError("a Program belongs to one process; pickle its Graph, and compile that")
