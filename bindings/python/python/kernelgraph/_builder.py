"""Collects the keys of a graph file from calls."""

import contextlib
import os
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._arrays import as_array
from ._errors import Error
from ._handles import Amount, Handle, Named, Resource
from ._inference import BUFFER_TYPES, Keys
from ._module import Call, Defines, Kernel, Module, Struct
from ._request import copied

Grid = Amount | Sequence[Amount]

_VALUES_AND_RESOURCES = ("buffers", "textures", "samplers", "constants", "parameters", "counts")


class NodeOptions(TypedDict, total=False):
    """The keywords that every node takes."""

    name: str
    """For errors and for `after`. A `/` makes groups."""
    after: str | Sequence[str]
    """The names of nodes or groups that must run first."""
    keep: bool
    """Whether it is never pruned."""
    phase: str
    """It runs only when this phase does."""
    device: int
    """The device that it runs on, counted from 0 among those that `compile` is given."""


class Builder:
    """The half of `Graph` that declares things and adds nodes."""

    def __init__(self) -> None:
        self._keys: Keys = {}
        self._identity = uuid.uuid4().hex
        self._path: str | None = None
        """The file that it was loaded from, in place of keys."""
        self._open: list[list[Keys]] = []
        """The bodies of the `with` blocks that have not ended."""

    def module(
        self,
        source: str | os.PathLike[str],
        name: str = "shader.wgsl",
        *,
        defines: Defines | None = None,
        include: Sequence[str | os.PathLike[str]] = (),
    ) -> Module:
        """Adds a shader from its text, which errors call by `name`, or from a `Path`.

        `defines` and `include` are names and folders for its conditions and imports.
        """
        return Module(self._kernel, source, name, defines or {}, include)

    def buffer(
        self,
        name: str,
        data: ArrayLike | None = None,
        *,
        shape: Grid | None = None,
        dtype: DTypeLike | Struct | None = None,
        persistent: bool = False,
        uninitialized: bool = False,
    ) -> Resource:
        """A buffer that starts as a copy of `data`, or one of this `shape`.

        With `data`, or if it is `persistent`, it keeps its contents between runs. Otherwise it is zeros at the start of
        each, unless it is `uninitialized`. With no `dtype` it has the type that its kernels declare.
        """
        array = None if data is None else np.atleast_1d(as_array(data, name))
        axes = None if shape is None else [*shape] if isinstance(shape, list | tuple | np.ndarray) else [shape]
        if array is None and axes is None:
            raise Error(f"buffer `{name}` needs `data` or a `shape`")
        keys = {"data": array, "shape": [1] if axes == [] else axes, "type": _type_of(dtype, name)}
        self._declare(
            "buffers", name, keys | {"persistent": persistent or None, "uninitialized": uninitialized or None}
        )
        return Resource(name, self._identity, max(1, len(axes)) if axes is not None else np.ndim(array))  # type: ignore[arg-type]

    def texture(
        self,
        name: str,
        format: str,
        data: ArrayLike | None = None,
        *,
        size: Sequence[Amount] | None = None,
        layers: Amount | None = None,
        mips: int | bool | None = None,
        persistent: bool = False,
        uninitialized: bool = False,
    ) -> Resource:
        """A texture whose `size` is its width, height and perhaps depth, or that of `data`.

        `data` has the shape `(height, width, channels)`, and the numbers that the channels store: 0 to 255 for
        `rgba8unorm`. The other keywords are those of a buffer, and `mips=True` gives every mip level.
        """
        array = None if data is None else as_array(data, name)
        keys = {"format": format, "data": array, "size": size, "layers": layers, "mips": mips}
        self._declare(
            "textures", name, keys | {"persistent": persistent or None, "uninitialized": uninitialized or None}
        )
        return Resource(name, self._identity)

    def sampler(
        self,
        name: str,
        filter: Literal["nearest", "linear"] = "nearest",
        address: Literal["clamp", "repeat", "mirror"] = "clamp",
    ) -> Handle:
        """A sampler."""
        return self._declare("samplers", name, {"filter": filter, "address": address})

    def parameter(self, name: str, initial: object) -> Handle:
        """A number, list or dict that can be bound to many nodes, and set between runs."""
        return self._declare("parameters", name, initial)

    def count(self, name: str, initial: Amount, max: Amount | None = None) -> Handle:
        """A number of threads, workgroups, iterations or items that can be set between runs, from 0 up to `max`."""
        return self._declare("counts", name, {"value": initial, "max": initial if max is None else max})

    def constant(self, name: str, value: object) -> Handle:
        """A name for a value or an expression. An expression is worked out again when what it names changes."""
        return self._declare("constants", name, value)

    def require(self, condition: str, message: str) -> None:
        """Fails with `message` unless an expression holds. So does any later `set` or `resize` that breaks it."""
        self._section("assertions", []).append({"that": condition, "message": message})

    def port(self, name: str) -> Resource:
        """Something that is bound by `name` wherever this graph is inlined in another."""
        self._claim(name)
        self._section("ports", []).append(name)
        return Resource(name, self._identity)

    def __call__(self, /, **ports: object) -> Call:
        """Binds its ports by name, for another graph's `inline`."""
        return Call(self, ports)

    def launch(
        self,
        call: Call,
        *,
        threads: Grid | None = None,
        workgroups: Grid | None = None,
        indirect: Named | None = None,
        overwrites: Sequence[str] | None = None,
        **options: Unpack[NodeOptions],
    ) -> None:
        """Launches a kernel over so many `threads` or `workgroups` along x, y and z, or as three `u32`s say.

        `overwrites` promises that it writes all of these variables, so that earlier writers can be pruned.
        """
        if not isinstance(call, Call) or not isinstance(call.callee, Kernel):
            raise Error("`launch` takes a kernel with its bindings, such as `module.blur(image=x)`")
        grid = {"threads": threads, "workgroups": workgroups, "indirect": indirect}
        self._add({"kernel": call.callee, "bind": call.bindings, "overwrites": overwrites, **grid}, options)

    def inline(self, call: Call, **options: Unpack[NodeOptions]) -> None:
        """Adds the nodes of another graph as it is now: `graph.inline(other(image=x))`."""
        if not isinstance(call, Call) or not isinstance(inner := call.callee, Builder) or inner._path:
            raise Error("`inline` takes a graph that was built by calls with its ports, such as `other(image=x)`")
        keys = {key: it for key, it in inner._keys.items() if key not in ("outputs", "version", "$schema")}
        self._add({"subgraph": self._fresh("subgraphs", "subgraph", copied(keys)), "bind": call.bindings}, options)

    def task(
        self,
        function: Callable[..., None],
        *,
        reads: Sequence[Named] = (),
        writes: Sequence[Named] = (),
        **options: Unpack[NodeOptions],
    ) -> None:
        """Calls `function` on the host, with an array or a value for each of `reads` and then each of `writes`.

        It fills the arrays that it writes in place. It is called on another thread, and may be running for several
        runs at once. A task that only has side effects needs `keep=True`.
        """
        self._add({"task": function, "reads": reads, "writes": writes}, options)

    def clear(self, target: Named, **options: Unpack[NodeOptions]) -> None:
        """Zeroes a resource or a range."""
        self._add({"clear": target}, options)

    def copy(self, source: Named, target: Named, **options: Unpack[NodeOptions]) -> None:
        """Copies between buffers and textures."""
        self._add({"copy": {"from": source, "to": target}}, options)

    def swap(self, a: Named, b: Named, **options: Unpack[NodeOptions]) -> None:
        """Exchanges the contents of two whole resources of one size and type."""
        self._add({"swap": [a, b]}, options)

    def sum(self, input: Named, output: Named, *, count: Amount | None = None, **options: Unpack[NodeOptions]) -> None:
        """Adds up `input`, into the one element of `output`.

        In every primitive, `count` is the number of items in use, or a buffer whose first `u32` says.
        """
        self._primitive("sum", count, options, input=input, output=output)

    def min(self, input: Named, output: Named, *, count: Amount | None = None, **options: Unpack[NodeOptions]) -> None:
        """Finds the least of `input`."""
        self._primitive("min", count, options, input=input, output=output)

    def max(self, input: Named, output: Named, *, count: Amount | None = None, **options: Unpack[NodeOptions]) -> None:
        """Finds the greatest of `input`."""
        self._primitive("max", count, options, input=input, output=output)

    def scan(self, input: Named, output: Named, *, count: Amount | None = None, **options: Unpack[NodeOptions]) -> None:
        """Gives each item the sum of those before it."""
        self._primitive("scan", count, options, input=input, output=output)

    def compact(
        self,
        input: Named,
        flags: Named,
        output: Named,
        kept: Named,
        *,
        count: Amount | None = None,
        **options: Unpack[NodeOptions],
    ) -> None:
        """Moves the items whose flag is not 0 to `output`, in order, and their number to `kept`."""
        self._primitive("compact", count, options, input=input, flags=flags, output=output, kept=kept)

    def sort(
        self,
        keys: Named,
        values: Named | None = None,
        *,
        count: Amount | None = None,
        bits: tuple[int, int] | None = None,
        **options: Unpack[NodeOptions],
    ) -> None:
        """Sorts in place, ascending and stably. With `bits`, it looks only at those from the first up to the second."""
        self._primitive("sort", count, {"bits": bits, **options}, keys=keys, values=values)

    def histogram(
        self, input: Named, bins: Named, *, count: Amount | None = None, **options: Unpack[NodeOptions]
    ) -> None:
        """Counts how often each integer below the number of bins occurs."""
        self._primitive("histogram", count, options, input=input, bins=bins)

    @contextlib.contextmanager
    def repeat(self, times: Amount, *, while_: Named | None = None, **options: Unpack[NodeOptions]) -> Iterator[Handle]:
        """Runs the nodes of a `with` block so many times, or until the first `u32` of `while_` is 0.

        It gives the number of the iteration, to bind as a value.
        """
        index = f"@index{len(self._open)}"
        with self._block({"repeat": times, "while": while_, "index": index}, options):
            yield Handle(index, self._identity)

    def when(self, flag: Named, **options: Unpack[NodeOptions]) -> contextlib.AbstractContextManager[None]:
        """Runs the nodes of a `with` block unless the first `u32` of `flag` is 0. The device decides."""
        return self._block({"if": flag}, options)

    def group(self, **options: Unpack[NodeOptions]) -> contextlib.AbstractContextManager[None]:
        """Applies its keywords to the nodes of a `with` block."""
        return self._block({}, options)

    def phase(self, name: str) -> contextlib.AbstractContextManager[None]:
        """Puts the nodes of a `with` block in a phase, which `Program.run(name)` runs."""
        return self.group(phase=name)

    @contextlib.contextmanager
    def _block(self, keys: Keys, options: Mapping[str, object]) -> Iterator[None]:
        node, body = self._resolve({**keys, **options}), list[Keys]()
        self._open.append(body)
        try:
            yield
        finally:
            self._open.pop()
        self._body().append(node | {"nodes": body})

    def _primitive(
        self, kind: str, count: Amount | None, options: Mapping[str, object], /, **bind: Named | None
    ) -> None:
        self._add({"primitive": kind, "bind": bind, "count": count}, options)

    def _add(self, keys: Keys, options: Mapping[str, object]) -> None:
        self._body().append(self._resolve({**keys, **options}))

    def _body(self) -> Any:
        return self._open[-1] if self._open else self._section("nodes", [])

    def _section(self, section: str, empty: object) -> Any:
        if self._path:
            raise Error(f"a graph that was loaded from {self._path} cannot be added to; load a dict instead")
        return self._keys.setdefault(section, empty)

    def _claim(self, name: str) -> None:
        if not isinstance(name, str):
            raise Error("the first argument must be a name")
        if any(name in self._keys.get(section, ()) for section in (*_VALUES_AND_RESOURCES, "ports")):
            raise Error(f"`{name}` is declared twice", "name")

    def _declare(self, section: str, name: str, value: object) -> Handle:
        self._claim(name)
        self._section(section, {})[name] = self._resolve(value)
        return Handle(name, self._identity)

    def _fresh(self, section: str, wanted: str, value: object) -> str:
        entries = self._section(section, {})
        name, number = wanted, len(entries)
        while name in entries:
            number += 1
            name = f"{wanted} {number}"
        entries[name] = value
        return name

    def _kernel(self, wanted: str, keys: Mapping[str, object]) -> Kernel:
        return Kernel(self._fresh("kernels", wanted, self._resolve(keys)), self._identity)

    def _resolve(self, value: object) -> Any:
        """A copy with names in place of handles, which later changes to the caller's arrays do not reach."""

        def leaf(it: object) -> object:
            if isinstance(it, Handle) and it.owner != self._identity:
                raise Error(f"`{it.name}` belongs to another graph", "handle")
            return it.name if isinstance(it, Handle) else it.copy() if isinstance(it, np.ndarray) else it

        return copied(value, leaf)


def _type_of(dtype: DTypeLike | Struct | None, name: str) -> object:
    if dtype is None or isinstance(dtype, Struct) or (isinstance(dtype, str) and dtype in BUFFER_TYPES.values()):
        return dtype
    try:
        wanted = np.dtype(dtype)
    except TypeError as cause:
        raise Error(f"the `dtype` of buffer `{name}`: {cause}", "value") from None
    # The shader decides what a structured type, or Python's own `float` or `int`, comes to.
    if wanted.names or dtype in (float, int):
        return None
    if wanted.newbyteorder("<") not in BUFFER_TYPES:
        raise Error(f"buffer `{name}` cannot hold {wanted}; use float32, int32, uint32, float16 or uint8", "value")
    return BUFFER_TYPES[wanted.newbyteorder("<")]
