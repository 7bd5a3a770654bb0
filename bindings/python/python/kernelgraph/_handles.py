"""What a graph's builder hands out."""

from dataclasses import dataclass, field
from typing import TypeAlias

from ._errors import Error

RUN_NUMBER = "@run"
"""The number of each run, from 0. A kernel can bind it, and a host task can read it."""


@dataclass(frozen=True)
class Handle:
    """Something that a graph has declared. In an f-string it is its name, for use in an expression."""

    name: str
    owner: str = field(repr=False)
    """What tells its graph from others."""

    def __str__(self) -> str:
        return self.name if self.name.isidentifier() and self.name.isascii() else f"`{self.name}`"


@dataclass(frozen=True)
class Resource(Handle):
    """A buffer or texture. A slice of it is a range of a buffer's elements, or of a texture's mip levels."""

    rank: int | None = field(default=None, repr=False)

    # Python would otherwise iterate through `__getitem__`, which never runs out.
    __iter__ = None

    @property
    def len(self) -> str:
        """All of a buffer's elements, as an expression that follows a resize."""
        return f"{self}.len"

    @property
    def shape(self) -> tuple[str, ...]:
        """An expression for each of its axes, with the last varying fastest."""
        if self.rank is None:
            raise Error(f'the axes of `{self.name}` are not known yet; write each as "{self}.shape[0]"')
        return tuple(f"{self}.shape[{axis}]" for axis in range(self.rank))

    @property
    def width(self) -> str:
        """A texture's width, as an expression."""
        return f"{self}.width"

    @property
    def height(self) -> str:
        """A texture's height, as an expression."""
        return f"{self}.height"

    def __getitem__(self, index: "slice | int | str") -> Handle:
        if not isinstance(index, slice):
            return Handle(f"{self.name}[{self._place(index)}]", self.owner)
        if index.step not in (None, 1):
            raise Error(f"a range of `{self.name}` cannot have a step")
        return Handle(f"{self.name}[{self._place(index.start)}..{self._place(index.stop)}]", self.owner)

    def _place(self, index: object) -> str:
        text = "" if index is None else str(index)
        return f"{self.len} {text}" if text.startswith("-") else text


Named: TypeAlias = Handle | str
Amount: TypeAlias = Handle | int | str


def name_of(named: Named) -> str:
    return named.name if isinstance(named, Handle) else named
