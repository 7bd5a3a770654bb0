"""Applies a graph to each block of a Dask array, or to each item of a collection. It needs `kernelgraph[dask]`.

Dask does the scheduling, the retries and the dashboard. Each worker process opens one device, and compiles a graph once
for each shape of block. Every block starts from the same state, whatever that worker has run before.
"""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import dask.array
import dask.bag
import numpy as np
from dask.delayed import delayed
from numpy.typing import ArrayLike, NDArray

from ._errors import Error
from ._graph import Graph
from ._handles import Named, name_of
from ._worker import Job

__all__ = ["map_blocks", "map_items"]

Shape = tuple[int, ...]


def map_blocks(
    graph: Graph,
    inputs: Mapping[Any, dask.array.Array],
    output: Named,
    *,
    depth: int | Sequence[int] | Mapping[int, int] = 0,
    boundary: Literal["reflect", "periodic", "nearest", "none"] | float = "reflect",
    set: Mapping[Any, object] | None = None,
    setup: Sequence[str] = (),
    devices: Sequence[int | str] | None = None,
) -> dask.array.Array:
    """Runs `graph` on each block of some arrays of one shape, and joins each run's `output` into a new array.

    `inputs` says which buffer or texture each array fills. The graph's other sizes should follow those.

    For a stencil, `depth` is how far it reaches along each axis. Each block then comes with that much of its
    neighbours, and past the array's edge with what `boundary` says. The output must have the block's shape, and is
    trimmed again. With no depth it can have any shape with as many axes.

    `set` gives other values to parameters and constants, and each phase in `setup` runs before a block does. The workers
    of one machine take different `devices`, which by default are its best GPUs.
    """
    arrays = [dask.array.asarray(it) for it in inputs.values()]
    if not arrays or any(it.shape != arrays[0].shape for it in arrays) or math.isnan(sum(arrays[0].shape)):
        raise Error(f"the inputs need one known shape, and have {[it.shape for it in arrays]}", "value")
    job = Job.of(graph, [name_of(it) for it in inputs], name_of(output), set, setup, devices)
    depths = _depths(arrays[0].ndim, depth)
    has_halo = any(depths.values())
    blocks = [it.rechunk(arrays[0].chunks) for it in arrays]
    if has_halo:
        blocks = [dask.array.overlap.overlap(_holding(it, boundary), depths, boundary) for it in blocks]
    chunks, dtype = _results(graph, job, blocks)
    if has_halo and chunks != blocks[0].chunks:
        raise Error(f"with a `depth`, `{job.output}` must have the shape of its block", "value")
    meta = np.empty((0,) * len(chunks), dtype)
    mapped = dask.array.map_blocks(_block, delayed(job), *blocks, chunks=chunks, meta=meta, token="kernelgraph")
    result: dask.array.Array = dask.array.overlap.trim_internal(mapped, depths, boundary) if has_halo else mapped
    return result


def map_items(
    graph: Graph,
    items: dask.bag.Bag | Iterable[ArrayLike | Mapping[str, ArrayLike]],
    output: Named,
    *,
    input: Named | None = None,
    set: Mapping[Any, object] | None = None,
    setup: Sequence[str] = (),
    devices: Sequence[int | str] | None = None,
) -> dask.bag.Bag:
    """Runs `graph` on each item of a bag, and gives a bag of each run's `output`.

    An item is an array for `input`, or a dict with an array for each input's name. The other keywords are those of
    `map_blocks`.
    """
    bag = items if isinstance(items, dask.bag.Bag) else dask.bag.from_sequence(items)
    job = Job.of(graph, [] if input is None else [name_of(input)], name_of(output), set, setup, devices)
    result: dask.bag.Bag = bag.map(_item, job=delayed(job))
    return result


def _depths(axes: int, depth: int | Sequence[int] | Mapping[int, int]) -> dict[int, int]:
    """Dask would ignore an axis that it does not know."""
    given = dict(
        depth if isinstance(depth, Mapping) else enumerate(depth if isinstance(depth, Sequence) else [depth] * axes)
    )
    if any(not -axes <= axis < axes or reach < 0 for axis, reach in given.items()):
        raise Error(f"the `depth` {depth} does not suit an array with {axes} axes", "value")
    return dict.fromkeys(range(axes), 0) | {axis % axes: reach for axis, reach in given.items()}


def _holding(array: dask.array.Array, boundary: str | float) -> dask.array.Array:
    """Dask would cast a number to the array's type."""
    if isinstance(boundary, str):
        if boundary not in ("reflect", "periodic", "nearest", "none"):
            raise Error(f'the `boundary` is "reflect", "periodic", "nearest", "none" or a number, and not "{boundary}"')
        return array
    with np.errstate(invalid="ignore"):
        fits = array.dtype.kind not in "biu" or np.array(boundary).astype(array.dtype) == boundary
    result: dask.array.Array = array if fits else array.astype(np.float64)
    return result


def _item(item: ArrayLike | Mapping[str, ArrayLike], job: Job) -> NDArray[Any]:
    if isinstance(item, Mapping):
        return job.run({name_of(name): it for name, it in item.items()})
    if not job.inputs:
        raise Error("an item that is an array needs `input`, the name of what it fills")
    return job.run({job.inputs[0]: item})


def _block(job: Job, *blocks: NDArray[Any]) -> NDArray[Any]:
    result = job.run(dict(zip(job.inputs, blocks, strict=True)))
    return result.reshape(_as_block(job, blocks[0].shape, result.shape))


def _as_block(job: Job, block: Shape, output: Shape) -> Shape:
    """A flat output of the block's length takes the block's shape."""
    if len(output) == len(block):
        return output
    if output != (math.prod(block),):
        raise Error(f"`{job.output}` has the shape {output} for a block of {block}, and needs as many axes", "value")
    return block


def _results(graph: Graph, job: Job, blocks: Sequence[dask.array.Array]) -> tuple[tuple[Shape, ...], np.dtype[Any]]:
    """The chunks and the type of the result. It loads the graph for each shape of block, which needs no device."""
    chunks = blocks[0].chunks
    sizes: list[dict[int, int]] = [{} for _ in chunks]
    for shape in itertools.product(*({*axis} for axis in chunks)):
        zeros = {name: np.zeros(shape, it.dtype) for name, it in zip(job.inputs, blocks, strict=True)}
        layout = graph._load(job.output, {"inputs": zeros, "set": job.values})[0].layouts[job.output]
        found = _as_block(job, shape, layout.part(None, None, None)[1])
        if any(known.setdefault(given, size) != size for known, given, size in zip(sizes, shape, found, strict=True)):
            raise Error(f"each axis of `{job.output}` must follow the same axis of its block alone", "value")
    return tuple(tuple(known[it] for it in axis) for known, axis in zip(sizes, chunks, strict=True)), layout.dtype
