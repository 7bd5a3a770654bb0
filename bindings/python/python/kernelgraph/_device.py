"""Adapters and devices."""

import functools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from . import _native


@dataclass(frozen=True)
class Adapter:
    """A GPU, or a stand-in for one, that a `Device` can be opened on."""

    index: int
    name: str
    backend: str
    """`vulkan`, `metal`, `dx12` or `gl`."""
    kind: str
    """`discrete`, `integrated`, `virtual`, `unknown` or `software`."""
    driver: str
    timestamps: bool
    """Whether it can time each command."""


def adapters() -> list[Adapter]:
    """Every adapter that can run compute shaders, the best first."""
    return [Adapter(**keys) for keys in json.loads(_native.adapters())]


class Device:
    """An open adapter. It keeps the kernels that it has compiled, for all its programs."""

    def __init__(self, which: Adapter | int | str | None = None) -> None:
        """Opens the best adapter, or the one with this index, this backend or this part of a name."""
        which = which.index if isinstance(which, Adapter) else which
        self._native = _native.Device(None if which is None else str(which))
        self.adapter = Adapter(**json.loads(self._native.info()))
        """What it was opened on."""

    @property
    def pipelines_built(self) -> int:
        """How many kernels it has compiled."""
        return self._native.pipelines_built()

    def __repr__(self) -> str:
        return f"<Device {self.adapter.name} ({self.adapter.backend})>"


DeviceLike: TypeAlias = Device | Adapter | int | str | None

_shared = functools.cache(Device)


def open_device(which: DeviceLike) -> Device:
    """A device that is given by its adapter is opened once in a process."""
    return which if isinstance(which, Device) else _shared(which)


def open_devices(which: DeviceLike | Sequence[DeviceLike]) -> list[Device]:
    if isinstance(which, Sequence) and not isinstance(which, str):
        return [open_device(it) for it in which]
    return [open_device(which)]
