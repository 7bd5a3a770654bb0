"""Converts between numpy's arrays and the bytes that a device holds."""

import json
import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._errors import Error

SCALARS: dict[str, np.dtype[Any]] = {
    f"{kind}{bits}": np.dtype(f"<{kind}{bits // 8}")
    for kind, widths in {"u": (8, 16, 32), "i": (8, 16, 32), "f": (16, 32)}.items()
    for bits in widths
}


def as_array(data: ArrayLike, name: str) -> NDArray[Any]:
    if np.ma.is_masked(data):
        raise Error(f"the array for `{name}` has masked elements; fill them first", "value")
    try:
        array = np.asarray(data)
    except ValueError as cause:
        raise Error(f"the data for `{name}` is not an array: {cause}", "value") from None
    if array.dtype.kind not in "biuf" and array.dtype.names is None:
        raise Error(f"the array for `{name}` holds {array.dtype}, and not real numbers", "value")
    return array


def convert(array: NDArray[Any], dtype: np.dtype[Any], name: str) -> NDArray[Any]:
    """Floats are rounded. An integer type takes only the values that it holds exactly."""
    if array.dtype.kind not in "biuf":
        raise Error(f"the array for `{name}` holds {array.dtype}, and not {dtype}", "value")
    with np.errstate(invalid="ignore", over="ignore"):
        converted = np.asarray(array, dtype, order="C")
    if not np.can_cast(array.dtype, dtype):
        misfits = np.isinf(converted) != np.isinf(array) if dtype.kind == "f" else converted != array
        if misfits.any():
            place = np.unravel_index(misfits.argmax(), array.shape)
            raise Error(f"`{name}{[*map(int, place)]}` is {array[place]}, which {dtype} cannot hold", "value")
    return converted


@dataclass(frozen=True)
class _Leaf:
    """The numbers that one path of member names leads to, within a struct."""

    path: tuple[str, ...]
    offset: int
    axes: tuple[Sequence[int], ...]
    dtype: np.dtype[Any]

    def within(self, raw: NDArray[np.uint8], size: int) -> NDArray[Any]:
        shape, strides = zip((raw.size // size, size), *self.axes, strict=True)
        return np.ndarray(shape, self.dtype, raw, self.offset if raw.size else 0, strides)

    def of(self, array: NDArray[Any]) -> NDArray[Any]:
        for name in self.path:
            array = array[name]
        return array


def _leaves(item: Any, path: tuple[str, ...] = (), offset: int = 0, axes: tuple[Any, ...] = ()) -> Iterator[_Leaf]:
    if isinstance(item, str):
        yield _Leaf(path, offset, axes, SCALARS[item])
        return
    for it in item:
        yield from _leaves(it["item"], (*path, it["name"]), offset + it["offset"], (*axes, *it["axes"]))


def dtype_of(item: Any) -> np.dtype[Any]:
    """A struct's has its members in order, with no padding."""
    if isinstance(item, str):
        return SCALARS[item]
    return np.dtype([(it["name"], dtype_of(it["item"]), tuple(axis[0] for axis in it["axes"])) for it in item])


def _paths(dtype: np.dtype[Any]) -> set[tuple[str, ...]]:
    return {(name, *rest) for name in dtype.names for rest in _paths(dtype[name].base)} if dtype.names else {()}


@dataclass(frozen=True)
class Layout:
    """The type and shape of one resource."""

    name: str
    item: Any
    """A scalar's name, or a struct's fields."""
    size: int
    """The bytes of an item."""
    shape: list[int]
    levels: list[list[int]] | None
    """A texture's width, height and depth at each mip level."""
    texel: int | None
    is_2d: bool

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return dtype_of(self.item)

    def part(self, start: int | None, stop: int | None, level: int | None) -> tuple[tuple[int, int], tuple[int, ...]]:
        """The bytes or mip levels of a part, and its shape."""
        if self.levels is None:
            return self._elements(start, stop, level)
        if start is not None or stop is not None:
            raise Error(f"`{self.name}` is a texture, whose parts are given by `level`")
        level = operator.index(level or 0)
        if not 0 <= level < len(self.levels):
            raise Error(f"`{self.name}` has no mip level {level}", "binding")
        sides, channels = self.levels[level][: 2 if self.is_2d else 3], (self.texel or 0) // self.size
        return (level, level + 1), (*reversed(sides), *[channels] * (channels > 1))

    def _elements(
        self, start: int | None, stop: int | None, level: int | None
    ) -> tuple[tuple[int, int], tuple[int, ...]]:
        length = math.prod(self.shape)
        if level is not None:
            raise Error(f"`{self.name}` is a buffer, whose parts are given by `start` and `stop`")
        if start is None and stop is None:
            return (0, length * self.size), tuple(self.shape)
        first, end = operator.index(start or 0), operator.index(length if stop is None else stop)
        if not 0 <= first <= end <= length:
            raise Error(f"elements {first}..{end} are not within `{self.name}`, which has {length}", "binding")
        return (first * self.size, end * self.size), (end - first,)

    def size_for(self, shape: list[int]) -> list[int]:
        """What a resize takes for an array of this shape. A texture's channels can be left out."""
        sides = 2 if self.is_2d else 3
        channels = self.part(None, None, None)[1][sides:]
        is_unfit = self.levels is not None and (len(shape) < sides or tuple(shape[sides:]) not in ((), channels))
        if is_unfit or any(it < 0 for it in shape):
            raise Error(f"`{self.name}` cannot have the shape {tuple(shape)}", "value")
        return shape if self.levels is None else shape[sides - 1 :: -1]

    def decode(self, raw: NDArray[np.uint8], shape: tuple[int, ...]) -> NDArray[Any]:
        if isinstance(self.item, str):
            return raw.view(self.dtype).reshape(shape)
        array = np.empty(raw.size // self.size, self.dtype)
        for leaf in _leaves(self.item):
            leaf.of(array)[...] = leaf.within(raw, self.size)
        return array.reshape(shape)

    def encode(self, array: NDArray[Any]) -> NDArray[np.uint8]:
        """It copies nothing if the array is as the device holds it. A struct's members are matched by name."""
        if isinstance(self.item, str):
            return convert(array, self.dtype, self.name).reshape(-1).view(np.uint8)
        if _paths(array.dtype) != _paths(self.dtype):
            raise Error(f"`{self.name}` needs a structured array like {self.dtype}, not {array.dtype}", "value")
        raw = np.zeros(array.size * self.size, np.uint8)
        for leaf in _leaves(self.item):
            name, given, target = (
                ".".join((self.name, *leaf.path)),
                leaf.of(array.reshape(-1)),
                leaf.within(raw, self.size),
            )
            if given.shape != target.shape:
                raise Error(f"`{name}` has the shape {target.shape[1:]}, not {given.shape[1:]}", "value")
            target[...] = convert(given, leaf.dtype, name)
        return raw


class Layouts:
    """The layouts of one graph's resources, which a resize changes."""

    def __init__(self) -> None:
        self._all: dict[str, Layout] = {}

    def update(self, text: str) -> None:
        self._all = {name: Layout(name, **keys) for name, keys in json.loads(text).items()}

    def __getitem__(self, name: str) -> Layout:
        if name not in self._all:
            known = ", ".join(f"`{it}`" for it in list(self._all)[:12])
            raise Error(f"there is no buffer or texture `{name}`; the candidates are {known}", "name")
        return self._all[name]
