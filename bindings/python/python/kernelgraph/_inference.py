"""Gives each buffer that has no `type` the one that its kernels declare."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from ._arrays import SCALARS
from ._errors import Error

Keys: TypeAlias = dict[str, Any]

Reflect: TypeAlias = Callable[[Keys], Mapping[str, Mapping[str, Any]]]
"""Gives what each variable of each of a graph's kernels holds."""

BUFFER_TYPES = {SCALARS[name]: name for name in ("u32", "i32", "f32", "f16", "u8")}

# The operands of a primitive that have one type, and those that are counts.
_ALIKE = ("input", "output")
_COUNTS = ("kept", "bins")


@dataclass(frozen=True)
class _View:
    """How one variable sees a buffer."""

    scalars: tuple[str, ...]
    struct: str | None = None
    is_padded: bool = False


def nodes_of(keys: Mapping[str, Any]) -> Iterator[Keys]:
    """Anything that is no node is left for the loader to refuse."""
    nodes = keys.get("nodes")
    for node in nodes if isinstance(nodes, list) else ():
        if isinstance(node, dict):
            yield node
            yield from nodes_of(node)


def tables_of(keys: Mapping[str, Any], section: str) -> dict[str, Keys]:
    tables = keys.get(section)
    return {name: it for name, it in tables.items() if isinstance(it, dict)} if isinstance(tables, dict) else {}


def _resource(bound: object) -> str:
    return bound.partition("[")[0] if isinstance(bound, str) else ""


class _Scope:
    """What a graph or a subgraph says of the types of the names that it uses."""

    def __init__(self, graph: Keys, reflect: Reflect) -> None:
        self.views: defaultdict[str, set[_View]] = defaultdict(set)
        self.alike: defaultdict[str, set[str]] = defaultdict(set)
        kernels = reflect(graph)
        inner = {name: _Scope(it, reflect) for name, it in tables_of(graph, "subgraphs").items()}
        for node in nodes_of(graph):
            bind = (
                {name: _resource(it) for name, it in node["bind"].items()} if isinstance(node.get("bind"), dict) else {}
            )
            for name, it in kernels.get(str(node.get("kernel")), {}).items():
                struct = it["struct"] and f"{node['kernel']}::{it['struct']}"
                self.views[bind.get(name, "")].add(_View(tuple(it["scalars"]), struct, it["is_padded"]))
            if subgraph := inner.get(str(node.get("subgraph"))):
                for port, resource in bind.items():
                    self.views[resource] |= {replace(it, struct=None) for it in subgraph.views_of(port)}
            counts = [node.get("indirect"), node.get("if"), node.get("while")]
            if "primitive" in node:
                self._join([bind.get(it) for it in _ALIKE])
                counts += [bind.get(it) for it in _COUNTS]
            for count in counts:
                self.views[_resource(count)].add(_View(("u32",)))
            self._join(node.get("swap"))
            self._join([*node["copy"].values()] if isinstance(node.get("copy"), dict) else None)

    def _join(self, group: object) -> None:
        names = {_resource(it) for it in group} - {""} if isinstance(group, list) else set()
        for name in names:
            self.alike[name] |= names

    def group_of(self, name: str) -> list[str]:
        """A name, and then those that copies, swaps and primitives tie to it."""
        group, seen = [name], {name}
        for member in group:
            group += sorted(self.alike[member] - seen)
            seen |= self.alike[member]
        return group

    def views_of(self, name: str) -> set[_View]:
        return self.views[name] or next(filter(None, (self.views[it] for it in self.group_of(name))), set())


def _needs_type(name: str, cause: str) -> Error:
    return Error(f"buffer `{name}` needs a `dtype`, as {cause}", "value")


def _own_type(data: object) -> str | None:
    return BUFFER_TYPES.get(data.dtype.newbyteorder("<")) if isinstance(data, np.ndarray) else None


def _check_rows(name: str, keys: Keys, views: set[_View]) -> None:
    if _has_rows_of_three(keys) and any(it.is_padded for it in views):
        raise Error(f"`{name}` has rows of 3, and WGSL pads each vec3 of an array to 4; add a fourth column", "value")


def _has_rows_of_three(keys: Keys) -> bool:
    shape = keys.get("shape") or getattr(keys.get("data"), "shape", None)
    is_plain = "::" not in str(keys.get("type")) and not getattr(
        getattr(keys.get("data"), "dtype", None), "names", None
    )
    return is_plain and isinstance(shape, list | tuple) and len(shape) > 1 and shape[-1] == 3


def _declared(name: str, data: object, views: set[_View]) -> str | None:
    """It never lets a kernel see the bits of another type."""
    scalars, own = {it for view in views for it in view.scalars}, _own_type(data)
    structs = sorted(view.struct for view in views if view.struct)
    if own and (scalars == {own} or (own in scalars and not structs)):
        return own
    if own in ("u8", "f16") and scalars == {"u32"}:
        raise _needs_type(name, f'its kernels see u32: "{own}" packs its numbers into those, and "u32" converts each')
    is_flat = isinstance(data, np.ndarray) and data.dtype.names is None and data.ndim == 1
    if structs and not (is_flat and len(scalars) == 1):
        return structs[0]
    if len(scalars) > 1:
        raise _needs_type(name, f"its kernels see it as {' and '.join(sorted(scalars))}")
    if scalars - {*BUFFER_TYPES.values()}:
        raise _needs_type(name, f"a buffer cannot have the type {scalars.pop()}; give its bits as uint32")
    return scalars.pop() if scalars else None


def _default(data: object) -> str | None:
    """The type for an array that no kernel sees: its own, or else one of 32 bits."""
    if not isinstance(data, np.ndarray) or data.dtype.names:
        return None
    if own := _own_type(data):
        return own
    if data.dtype.kind == "i":
        return "i32" if data.size == 0 or data.max() < 2**31 else "u32"
    return "f32" if data.dtype.kind == "f" else "u32"


def infer_types(graph: Keys, reflect: Reflect) -> None:
    for subgraph in tables_of(graph, "subgraphs").values():
        infer_types(subgraph, reflect)
    buffers = tables_of(graph, "buffers")
    untyped = {name: it for name, it in buffers.items() if "type" not in it and "file" not in it}
    if not untyped and not any(map(_has_rows_of_three, buffers.values())):
        return
    scope = _Scope(graph, reflect)
    for name, keys in buffers.items():
        _check_rows(name, keys, scope.views_of(name))
    for name, keys in untyped.items():
        if found := _declared(name, keys.get("data"), scope.views_of(name)):
            keys["type"] = found
    for name, keys in untyped.items():
        if "type" not in keys:
            group = [buffers.get(it, {}) for it in scope.group_of(name)]
            candidates = [it.get("type") for it in group] + [_default(it.get("data")) for it in group]
            if not any(candidates):
                raise _needs_type(name, "no kernel declares what it holds")
            keys["type"] = next(filter(None, candidates))
    for name, keys in untyped.items():
        for other in sorted(scope.alike[name]):
            types = (keys["type"], buffers.get(other, {}).get("type", keys["type"]))
            if types[0] != types[1] and not any("::" in str(it) for it in types):
                raise _needs_type(
                    name, f"it would be {types[0]}, and nothing converts between that and the {types[1]} of `{other}`"
                )
