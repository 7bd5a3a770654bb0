"""Shaders, and their kernels and structs."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ._errors import Error
from ._handles import Handle
from ._request import Request, Shader

Defines = Mapping[str, str | float | bool]


@dataclass(frozen=True)
class Call:
    """A kernel or a subgraph with its bindings, for `Graph.launch` or `Graph.inline`."""

    callee: object
    bindings: Mapping[str, object]


@dataclass(frozen=True)
class Kernel(Handle):
    """A shader's entry point."""

    def __call__(self, /, **bindings: object) -> Call:
        """Binds its variables by name: to resources, to parameters, or to numbers, lists and dicts."""
        return Call(self, bindings)


@dataclass(frozen=True)
class Struct(Handle):
    """A shader's struct. It serves as the `dtype` of a buffer, and of a numpy array."""

    dtype: np.dtype[Any] = field(repr=False)
    """A structured type with its members, and none of the shader's padding."""


def define_texts(defines: Defines) -> list[tuple[str, str | None]]:
    return [(name, None if it is True else str(it)) for name, it in defines.items() if it is not False]


class Module:
    """A shader in a graph. Each entry point is an attribute: `module.blur(image=x)`."""

    def __init__(
        self,
        declare: Callable[[str, Mapping[str, object]], Kernel],
        source: str | os.PathLike[str],
        name: str,
        defines: Defines,
        include: Sequence[str | os.PathLike[str]],
    ) -> None:
        is_text = isinstance(source, str)
        if is_text and "\n" not in str(source) and str(source).endswith((".wgsl", ".wesl")):
            raise Error(f"a string is WGSL itself; to read a file, give `pathlib.Path({source!r})`")
        path = name if is_text else os.fspath(source)
        if not path.lower().endswith((".wgsl", ".wesl")):
            raise Error(f"a module's name must end in .wgsl or .wesl, and `{path}` does not", "name")
        files, folders = {path: str(source).encode()} if is_text else {}, [os.fspath(it) for it in include]
        loaded = Request(path=path, files=files, defines=define_texts(defines), include=folders).load()
        self._declare = declare
        self._keys = {"file": Shader(path, files | dict(loaded.files())), "defines": dict(defines), "include": folders}
        self._kernels: dict[str, Kernel] = {}
        self.entry_points: tuple[str, ...] = tuple(json.loads(loaded.variables()))
        """The names of its compute entry points."""

    def kernel(self, entry_point: str, /, **overrides: float | str) -> Kernel:
        """One of its entry points, with values for `override` constants."""
        if entry_point not in self.entry_points:
            known = ", ".join(f"`{it}`" for it in self.entry_points)
            raise Error(f"there is no entry point `{entry_point}`; the candidates are {known}", "name")
        if overrides:
            return self._declare(entry_point, {**self._keys, "entry": entry_point, "overrides": overrides})
        if entry_point not in self._kernels:
            self._kernels[entry_point] = self._declare(entry_point, {**self._keys, "entry": entry_point})
        return self._kernels[entry_point]

    def struct(self, name: str) -> Struct:
        """One of its structs."""
        first = self.entry_points[0] if self.entry_points else "main"
        kernel, request = self.kernel(first), Request()
        buffers = {name: {"type": f"{first}::{name}", "len": 1}}
        request.set_structure({"kernels": {first: {**self._keys, "entry": first}}, "buffers": buffers})
        request.load()
        return Struct(f"{kernel.name}::{name}", kernel.owner, request.layouts[name].dtype)

    def __getattr__(self, name: str) -> Kernel:
        known = vars(self).get("entry_points", ())
        if name not in known:
            raise AttributeError(f"the module has no entry point `{name}`; it has {', '.join(known)}")
        return self.kernel(name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.entry_points]
