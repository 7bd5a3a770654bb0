"""Turns a graph's keys, with their arrays, modules and functions, into what the Rust half loads."""

import io
import json
import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import Layouts, as_array
from ._errors import Error
from ._inference import Keys, infer_types, nodes_of, tables_of

Operands = Sequence[tuple[str | None, Any]]


@dataclass(frozen=True, eq=False)
class Shader:
    """A module's file, and those that it includes, as they were when it was added."""

    path: str
    files: Mapping[str, bytes]


def copied(value: Any, leaf: Callable[[Any], Any] = lambda it: it) -> Any:
    """A copy of nested dicts and lists, which leaves out each key whose value is `None`."""
    if isinstance(value, Mapping):
        return {key: copied(it, leaf) for key, it in value.items() if it is not None}
    if isinstance(value, list | tuple | range):
        return [copied(it, leaf) for it in value]
    return leaf(value)


def _for_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return copied(value.tolist(), _for_json)
    if isinstance(value, float) and not math.isfinite(value):
        # As an expression, a number can be what JSON lacks.
        return json.dumps(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or isinstance(value, str | int | float):
        return value
    raise Error(f"a graph cannot hold a `{type(value).__name__}`", "value")


@dataclass
class Request:
    """The Rust half reads all the attributes but `layouts`, which `load` fills for the host tasks."""

    path: str | None = None
    structure: str | None = None
    files: dict[str, bytes] = field(default_factory=dict)
    inputs: list[tuple[str, str]] = field(default_factory=list)
    values: dict[str, object] = field(default_factory=dict)
    defines: list[tuple[str, str | None]] = field(default_factory=list)
    include: list[str] = field(default_factory=list)
    outputs: list[str] | None = None
    probes: list[tuple[str, str]] = field(default_factory=list)
    tasks: list[tuple[str, Callable[[Operands], None]]] = field(default_factory=list)
    layouts: Layouts = field(default_factory=Layouts)

    def load(self) -> _native.Loaded:
        loaded = _native.Loaded(self)
        self.layouts.update(loaded.layouts())
        return loaded

    def add_file(self, wanted: str, contents: bytes) -> str:
        """Gives the name that it is known by, which has a number if another file has the one that is wanted."""
        name = os.path.normpath(wanted.replace("\\", "/"))
        (stem, extension), number = os.path.splitext(name), 1
        while self.files.setdefault(name, contents) != contents:
            number += 1
            name = f"{stem} ({number}){extension}"
        return name

    def add_array(self, name: str, array: NDArray[Any]) -> str:
        """Its file's name is what an error about it starts with."""
        file = io.BytesIO()
        np.save(file, array.view(np.uint8) if array.dtype == bool else np.atleast_1d(array))
        return self.add_file(f"the array for `{re.sub(r'[.:/]', '_', name.replace(chr(92), '_'))}`", file.getvalue())

    def add_task(self, name: str, function: Callable[..., object]) -> None:
        layouts = self.layouts

        def operand(resource: str | None, given: Any) -> Any:
            if resource is None:
                return given
            layout, raw = layouts[resource], np.frombuffer(given, np.uint8)
            shape, length = layout.part(None, None, None)[1], raw.size // layout.size
            array = layout.decode(raw, shape if math.prod(shape) == length else (length,))
            array.flags.writeable = raw.flags.writeable
            return array

        def task(operands: Operands) -> None:
            arguments = [operand(*it) for it in operands]
            if function(*arguments) is not None:
                raise TypeError("a host task fills the arrays that it writes, and must return None")
            # An array of structs is a copy with no padding.
            for (resource, given), array in zip(operands, arguments, strict=True):
                if resource is not None and isinstance(given, bytearray) and array.dtype.names:
                    given[:] = layouts[resource].encode(array).data

        self.tasks.append((name, task))

    def set_structure(self, keys: Keys) -> None:
        """It changes `keys`."""
        self._take_modules(keys)
        infer_types(keys, self._reflect)
        self._take_arrays_and_tasks(keys)
        self.structure = json.dumps(copied(keys, _for_json))

    def _take_modules(self, graph: Keys) -> None:
        for kernel in tables_of(graph, "kernels").values():
            if isinstance(shader := kernel.get("file"), Shader):
                kernel["file"] = self.add_file(shader.path, shader.files[shader.path])
                for path, contents in shader.files.items():
                    self.files.setdefault(os.path.normpath(path), contents)
        for name, buffer in tables_of(graph, "buffers").items():
            data = buffer.get("data")
            if isinstance(data, list) and "type" not in buffer and not any(isinstance(it, dict) for it in data):
                buffer["data"] = as_array(data, name)
        for subgraph in tables_of(graph, "subgraphs").values():
            self._take_modules(subgraph)

    def _take_arrays_and_tasks(self, graph: Keys) -> None:
        for name, keys in [*tables_of(graph, "buffers").items(), *tables_of(graph, "textures").items()]:
            if isinstance(keys.get("data"), np.ndarray) and "file" not in keys:
                keys["file"] = self.add_array(name, as_array(keys.pop("data"), name))
        for node in nodes_of(graph):
            if callable(function := node.get("task")):
                node["task"] = f"@{len(self.tasks)}"
                self.add_task(node["task"], function)
        for subgraph in tables_of(graph, "subgraphs").values():
            self._take_arrays_and_tasks(subgraph)

    def _reflect(self, graph: Keys) -> Any:
        """What the variables of each kernel hold. It loads the kernels alone."""
        kernels = {name: {**it, "overrides": None} for name, it in tables_of(graph, "kernels").items()}
        constants = graph["constants"] if isinstance(graph.get("constants"), dict) else {}
        numbers = {name: it for name, it in constants.items() if isinstance(it, int | float)}
        structure = json.dumps(copied({"kernels": kernels, "constants": numbers}, _for_json))
        request = Request(structure=structure, files=self.files, defines=self.defines, include=self.include)
        return json.loads(_native.Loaded(request).variables())
