"""What is learnt of a graph without compiling it."""

import html
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ._arrays import Layouts
from ._drawing import draw
from ._errors import Finding, Location, finding


@dataclass(frozen=True)
class PlannedNode:
    """A node, with the reason why it runs or is pruned."""

    name: str
    phase: str | None
    is_live: bool
    reason: str


@dataclass(frozen=True)
class Plan:
    """What would run, and what is pruned. In a notebook it draws itself."""

    nodes: list[PlannedNode]
    edges: list[tuple[str, str]]
    """The inferred and explicit edges among the live nodes."""
    warnings: list[str]

    @classmethod
    def from_json(cls, text: str) -> Self:
        keys = json.loads(text)
        nodes = [PlannedNode(it["name"], it["phase"], it["isLive"], it["reason"]) for it in keys["nodes"]]
        return cls(nodes, list(dict.fromkeys(map(tuple, keys["edges"]))), keys["warnings"])

    def __str__(self) -> str:
        return "\n".join(f"{it.name}: {it.reason}" for it in self.nodes)

    def _repr_svg_(self) -> str:
        return draw(
            [(it.name, it.phase if it.is_live else "pruned", it.is_live, it.reason) for it in self.nodes], self.edges
        )


@dataclass(frozen=True)
class BindingInfo:
    """A binding that a kernel uses."""

    name: str
    group: int
    binding: int
    kind: str
    access: str
    """What the kernel does with it, whatever its declaration allows."""
    least_size: int | None
    stride: int | None


@dataclass(frozen=True)
class KernelInfo:
    """What a kernel needs, and how it fits one device. What the device does not tell is `None`."""

    kernel: str
    device: str
    workgroup_size: tuple[int, ...] | None
    max_workgroup_invocations: int
    preferred_workgroup_multiple: int | None
    min_subgroup_size: int | None
    max_subgroup_size: int | None
    max_subgroups: int | None
    private_memory_bytes: int | None
    workgroup_memory_bytes: int | None
    bindings: list[BindingInfo]
    overrides: dict[str, float | None]
    """The value of each `override` constant, if the kernel gives it one or uses its default."""
    features: list[str]
    obstacles: list[str]
    """Every reason why it does not run on this device."""


class KernelInfos(Mapping[str, KernelInfo]):
    """Each kernel's info, by its name. It shows as a table."""

    _HEADER = ("kernel", "workgroup", "workgroup memory", "bindings", "runs")

    def __init__(self, kernels: Sequence[KernelInfo]) -> None:
        self._kernels = {it.kernel: it for it in kernels}

    @classmethod
    def from_json(cls, text: str) -> Self:
        def info(keys: dict[str, Any]) -> KernelInfo:
            keys["workgroup_size"] = keys["workgroup_size"] and tuple(keys["workgroup_size"])
            keys["bindings"] = [BindingInfo(**it) for it in keys["bindings"]]
            keys["overrides"] = {it["name"]: it.get("default", it["value"]) for it in keys["overrides"]}
            return KernelInfo(**{it.name: keys[it.name] for it in fields(KernelInfo)})

        return cls([info(keys) for keys in json.loads(text)])

    def __getitem__(self, name: str) -> KernelInfo:
        return self._kernels[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._kernels)

    def __len__(self) -> int:
        return len(self._kernels)

    def _rows(self) -> Iterator[tuple[str, ...]]:
        for it in self.values():
            size = " x ".join(map(str, it.workgroup_size or ["unknown"]))
            memory = "unknown" if it.workgroup_memory_bytes is None else f"{it.workgroup_memory_bytes} B"
            bindings = ", ".join(f"{one.name} ({one.access})" for one in it.bindings)
            yield it.kernel, size, memory, bindings, "no: " + "; ".join(it.obstacles) if it.obstacles else "yes"

    def __repr__(self) -> str:
        rows = [self._HEADER, *self._rows()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

    def _repr_html_(self) -> str:
        def row(tag: str, cells: Sequence[str]) -> str:
            return (
                "<tr>" + "".join(f'<{tag} style="text-align: left">{html.escape(it)}</{tag}>' for it in cells) + "</tr>"
            )

        return f"<table>{row('th', self._HEADER)}{''.join(row('td', it) for it in self._rows())}</table>"


@dataclass(frozen=True)
class Trace:
    """What the watched thread computed in one launch."""

    node: str
    run: int
    turns: tuple[int, ...]
    values: list[tuple[Location, str, str]]
    """The place, the name and the text of each value, in order."""


@dataclass(frozen=True)
class CheckReport:
    """What a check found. It prints as its findings, with their lines of source."""

    findings: list[Finding]
    complete: bool
    """Whether every run reached its end."""
    outputs: dict[str, NDArray[Any]]
    """Each output, as the check left it."""
    traces: list[Trace]
    notes: list[str]
    """What is no bug in a kernel, but may have made the outputs other than was meant."""
    _text: str = field(repr=False)

    @classmethod
    def from_json(cls, text: str, arrays: Sequence[NDArray[np.uint8]], layouts: Layouts) -> Self:
        keys, outputs, traces = json.loads(text), {}, []
        for (name, _), raw in zip(keys["outputs"], arrays, strict=True):
            outputs[name] = layouts[name].decode(raw, layouts[name].part(None, None, None)[1])
        for trace in keys["traces"]:
            values = [
                (Location(it["file"], it["line"], it["column"]), it["name"], it["value"]) for it in trace["values"]
            ]
            traces.append(Trace(trace["node"], trace["run"], tuple(trace["turns"]), values))
        return cls(
            [finding(it) for it in keys["findings"]], keys["complete"], outputs, traces, keys["notes"], keys["text"]
        )

    def __str__(self) -> str:
        return self._text
