"""The package's one exception, and the bugs that a check finds."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Location:
    """A position in a shader or a graph file. Lines and columns count from 1."""

    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


@dataclass(frozen=True)
class Finding:
    """A bug in a kernel. It describes the first occurrence, and counts the rest."""

    kind: str
    """`out_of_bounds`, `race`, `barrier`, `non_finite`, `uninitialized`, `overwrites` or `step_limit`."""
    node: str
    run: int
    turns: tuple[int, ...]
    """The turn of each loop around the node, the outermost first."""
    thread: tuple[int, ...] | None
    """The global invocation id, if one thread is to blame."""
    location: Location | None
    message: str
    excerpt: str
    """The lines of source, with carets."""
    count: int


class Error(Exception):
    """What went wrong, in words that name the node, kernel, binding or file position.

    If a host task raised an exception, that is its `__cause__`.
    """

    __module__ = "kernelgraph"

    def __init__(
        self,
        message: str,
        kind: str = "usage",
        node: str | None = None,
        location: Location | None = None,
        findings: Sequence[Finding] = (),
    ) -> None:
        super().__init__(message)
        self.kind = kind
        """The broad cause, such as `shader`, `name`, `binding`, `value`, `no_device`, `device` or `task`."""
        self.node = node
        """The name of the node at fault, if there is one."""
        self.location = location
        """The place in a shader or a graph file, if there is one."""
        self.findings = tuple(findings)
        """What the checked mode found, if that is why a run failed."""


def finding(keys: Mapping[str, Any]) -> Finding:
    return Finding(
        **{key: keys[key] for key in ("kind", "node", "run", "message", "excerpt", "count")},
        turns=tuple(keys["turns"]),
        thread=keys["thread"] and tuple(keys["thread"]),
        location=keys["location"] and Location(**keys["location"]),
    )


def from_json(text: str) -> Error:
    """The Rust half calls this to make its exceptions."""
    keys = json.loads(text)
    location = Location(**keys["location"]) if keys.get("location") else None
    findings = [finding(it) for it in keys.get("findings", ())]
    return Error(keys["message"], keys["kind"], keys.get("node"), location, findings)
