"""Graphs, and what can be done with a whole one."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict, Unpack

from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arrays import as_array
from ._builder import Builder
from ._device import DeviceLike, open_device, open_devices
from ._errors import Error
from ._handles import Handle, Named, name_of
from ._inference import tables_of
from ._module import Defines, define_texts
from ._program import Program
from ._reports import CheckReport, KernelInfos, Plan
from ._request import Request, copied

Input = ArrayLike | os.PathLike[str]
Outputs = Named | Sequence[Named] | None


class Replacements(TypedDict, total=False):
    """The keywords that stand in for a graph's own data and values, for one call."""

    inputs: Mapping[Any, Input]
    """An array or a data file for a buffer or texture. Sizes that follow it change to suit."""
    set: Mapping[Any, object]
    """Other values for constants, parameters and counts."""
    probes: Sequence[tuple[str, Named]]
    """Further outputs. Each is a resource as it was just after a node, and is called `node:resource`."""


@dataclass
class _Given:
    """What `load` was given or has read."""

    files: dict[str, bytes] = field(default_factory=dict)
    inputs: dict[str, Input] = field(default_factory=dict)
    values: dict[str, object] = field(default_factory=dict)
    defines: list[tuple[str, str | None]] = field(default_factory=list)
    include: list[str] = field(default_factory=list)
    tasks: dict[str, Callable[..., None]] = field(default_factory=dict)


class Graph(Builder):
    """Kernels, resources and the nodes that use them. A run gives what running the nodes in their order would.

    A string is an expression wherever a number goes: `f"ceil({x.len} / 64)"`. A graph pickles whole, with the files
    that it has read.
    """

    def __init__(self) -> None:
        super().__init__()
        self._given = _Given()

    def compile(
        self,
        outputs: Outputs = None,
        *,
        device: DeviceLike | Sequence[DeviceLike] = None,
        optimize: Literal["on", "exact", "off"] = "on",
        checked: bool = False,
        tuning: str | None = None,
        **replacements: Unpack[Replacements],
    ) -> Program:
        """Compiles what `outputs` need, and nothing else. A graph file has outputs of its own.

        It uses the best device, unless it is given one or several. `"exact"` keeps floats bit for bit, and `"off"`
        runs the nodes as written. If it is `checked`, stray indices and new NaNs fail the run. `tuning` is what
        `Program.tune` gave earlier.
        """
        request, loaded = self._load(outputs, replacements)
        native = loaded.compile([it._native for it in open_devices(device)], optimize, checked, tuning)
        return Program(native, request.layouts, has_tasks=bool(request.tasks))

    def plan(self, outputs: Outputs = None, **replacements: Unpack[Replacements]) -> Plan:
        """Says what would run and what is pruned. It needs no device."""
        return Plan.from_json(self._load(outputs, replacements)[1].plan())

    def kernel_info(self, device: DeviceLike = None) -> KernelInfos:
        """Says what each kernel needs, and how it fits a device. It compiles nothing."""
        return KernelInfos.from_json(self._load(None, {})[1].kernel_info(open_device(device)._native))

    def check(
        self,
        outputs: Outputs = None,
        *,
        phase: str | None = None,
        setup: Sequence[str] = (),
        runs: int = 1,
        watch: tuple[str, tuple[int, int, int]] | None = None,
        step_limit: int | None = None,
        subgroup_size: int | None = None,
        same_value_races: bool = False,
        **replacements: Unpack[Replacements],
    ) -> CheckReport:
        """Runs it on the CPU to find races, stray indices, new NaNs and other bugs. A bug is a finding, not an error.

        Each phase in `setup` runs once before. `watch` records each value that one thread of a node computes.
        """
        request, loaded = self._load(outputs, replacements)
        options = {"phase": phase, "setup": _several(setup), "runs": runs, "watch": watch, "stepLimit": step_limit}
        options |= {"subgroupSize": subgroup_size, "sameValueRaces": same_value_races}
        return CheckReport.from_json(*loaded.check(json.dumps(options, default=int)), request.layouts)

    def _repr_svg_(self) -> str | None:
        """Draws every node. A graph that is not complete yet prints as text."""
        try:
            return self.plan(_all_resources(self))._repr_svg_()
        except Error:
            return None

    def _load(self, outputs: Outputs, replacements: Replacements) -> tuple[Request, _native.Loaded]:
        if unknown := replacements.keys() - Replacements.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
        if self._open:
            raise Error("a `with` block of the graph has not ended yet")
        given, keys = self._given, copied(self._keys)
        request = Request(self._path, files=dict(given.files), defines=given.defines, include=given.include)
        request.values = given.values | {name_of(name): it for name, it in replacements.get("set", {}).items()}
        request.outputs = None if outputs is None else [name_of(it) for it in self._resolve(_several(outputs))]
        request.probes = [(node, name_of(it)) for node, it in replacements.get("probes", ())]
        for name, function in given.tasks.items():
            request.add_task(name, function)
        resources = tables_of(keys, "buffers") | tables_of(keys, "textures")
        for name, data in (given.inputs | {name_of(n): it for n, it in replacements.get("inputs", {}).items()}).items():
            if isinstance(data, str | os.PathLike):
                request.inputs.append((name, os.fspath(data)))
            elif name in resources:
                _check_rank(keys, name, resources[name], as_array(data, name))
                _replace_data(resources[name], as_array(data, name))
            else:
                request.inputs.append((name, request.add_array(name, as_array(data, name))))
        if not self._path:
            request.set_structure(keys)
        return request, request.load()


def _several(given: Any) -> list[Any]:
    return [*given] if isinstance(given, list | tuple | set) else [given]


def _all_resources(graph: Graph) -> list[str]:
    return [*json.loads(graph._load(None, {})[1].layouts())]


def _check_rank(graph: dict[str, Any], name: str, keys: dict[str, Any], array: NDArray[Any]) -> None:
    """A size that was written for each axis would leave out a further one."""
    rank, texts = len(keys.get("shape") or getattr(keys.get("data"), "shape", ())), list[object]()
    if rank and array.ndim > rank:
        copied(graph, texts.append)
        if any(f"{Handle(name, '')}.shape[" in it for it in texts if isinstance(it, str)):
            raise Error(f"other sizes follow the {rank} axes of `{name}`, and its new array has {array.ndim}", "value")


def _replace_data(keys: dict[str, Any], array: object) -> None:
    """The new array brings its own size."""
    if "width" in keys:
        keys.setdefault("channels", 4)
    for key in ("file", "len", "shape", "width", "height", "size", "uninitialized", "imported"):
        keys.pop(key, None)
    keys["data"] = array


def load(
    graph: str | os.PathLike[str] | Mapping[str, Any],
    *,
    inputs: Mapping[str, Input] | None = None,
    set: Mapping[str, object] | None = None,
    defines: Defines | None = None,
    include: Sequence[str | os.PathLike[str]] = (),
    tasks: Mapping[str, Callable[..., None]] | None = None,
) -> Graph:
    """Loads a graph file, or a dict with the same keys. In a dict, `data` can be an array and `task` a function.

    `inputs` and `set` replace its data and values. `defines` and `include` are for its shaders' conditions and imports,
    and `tasks` has the function for each name that a node's `task` gives.
    """
    loaded = Graph()
    if isinstance(graph, Mapping):
        loaded._keys = loaded._resolve(graph)
    else:
        loaded._path = os.fspath(graph)
    arrays = {
        name: it if isinstance(it, str | os.PathLike) else as_array(it, name).copy()
        for name, it in (inputs or {}).items()
    }
    folders = [os.fspath(it) for it in include]
    loaded._given = _Given(
        {}, dict(arrays), loaded._resolve(set or {}), define_texts(defines or {}), folders, dict(tasks or {})
    )
    loaded._given.files = dict(loaded._load(None, {})[1].files())
    return loaded
