"""What a graph's builder hands out."""

from dataclasses import dataclass, field
from typing import TypeAlias

from ._errors import Error

RUN_NUMBER = "@run"
"""The number of each run, from 0. A kernel can bind it, and a host task can read it."""


class Expression(str):
    """A size that follows a resize. Arithmetic on it gives another."""

    def _apply(self, operator: str, left: object, right: object) -> "Expression":
        return Expression(f"(({left}) {operator} ({right}))")

    def __add__(self, other: object) -> "Expression":
        return self._apply("+", self, other)

    def __radd__(self, other: object) -> "Expression":
        return self._apply("+", other, self)

    def __sub__(self, other: object) -> "Expression":
        return self._apply("-", self, other)

    def __rsub__(self, other: object) -> "Expression":
        return self._apply("-", other, self)

    def __mul__(self, other: object) -> "Expression":
        return self._apply("*", self, other)

    def __rmul__(self, other: object) -> "Expression":
        return self._apply("*", other, self)

    def __truediv__(self, other: object) -> "Expression":
        return self._apply("/", self, other)

    def __rtruediv__(self, other: object) -> "Expression":
        return self._apply("/", other, self)

    def __floordiv__(self, other: object) -> "Expression":
        return self._apply("//", self, other)

    def __mod__(self, other: object) -> "Expression":
        return self._apply("%", self, other)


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
    def len(self) -> Expression:
        """All of a buffer's elements, as an expression that follows a resize."""
        return Expression(f"{self}.len")

    @property
    def shape(self) -> tuple[Expression, ...]:
        """An expression for each of its axes, with the last varying fastest."""
        if self.rank is None:
            raise Error(f'the axes of `{self.name}` are not known yet; write each as "{self}.shape[0]"')
        return tuple(Expression(f"{self}.shape[{axis}]") for axis in range(self.rank))

    @property
    def width(self) -> Expression:
        """A texture's width, as an expression."""
        return Expression(f"{self}.width")

    @property
    def height(self) -> Expression:
        """A texture's height, as an expression."""
        return Expression(f"{self}.height")

    @property
    def flat(self) -> "Resource":
        """The same buffer with its elements in one row, to take a range of."""
        return Resource(self.name, self.owner)

    def __getitem__(self, index: "slice | int | str") -> Handle:
        if (self.rank or 1) > 1:
            raise Error(f"`{self.name}` has {self.rank} axes; take a range of its elements with `.flat[start:stop]`")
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
    if not isinstance(named, Handle | str):
        raise Error(f"a name or a handle is needed, and not a `{type(named).__name__}`")
    return named.name if isinstance(named, Handle) else named
