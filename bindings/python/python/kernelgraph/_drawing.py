"""Draws a plan as SVG, in rows from top to bottom. The viewer is for larger graphs."""

import graphlib
import html
from collections import defaultdict
from collections.abc import Sequence

MOST_NODES, PRUNED_IN_A_ROW = 120, 4
WIDTH, HEIGHT, GAP, LETTERS = 168, 38, 26, 22

# These read well on a light page and on a dark one.
INK, LIVE = "#7d8590", "#2166d9"

Node = tuple[str, str | None, bool, str]
"""A name, a note under it, whether it is live, and its tooltip."""


def _text(text: str) -> str:
    """XML has no way to write most control characters."""
    return html.escape("".join(it if it.isprintable() else "\ufffd" for it in text))


def _rows(names: Sequence[str], edges: Sequence[tuple[str, str]]) -> list[list[str]]:
    earlier: dict[str, list[str]] = {name: [] for name in names}
    for source, target in edges:
        earlier[target].append(source)
    depths: dict[str, int] = {}
    for name in graphlib.TopologicalSorter(earlier).static_order():
        depths[name] = max((depths[it] + 1 for it in earlier[name]), default=0)
    rows = defaultdict(list)
    for name in names:
        rows[depths[name]].append(name)
    return [rows[depth] for depth in range(len(rows))]


def _edge(source: tuple[float, float], target: tuple[float, float]) -> str:
    (x1, y1), (x2, y2) = source, target
    if y2 - y1 > HEIGHT + GAP:
        # It goes round the rows in between.
        x1, y1, x2, y2 = x1 + WIDTH, y1 + HEIGHT / 2, x2 + WIDTH, y2 + HEIGHT / 2
        path = f"M{x1} {y1}C{x1 + GAP} {y1} {x2 + GAP} {y2} {x2 + 6} {y2}m-6 0l7 -4v8z"
    else:
        x1, y1, x2 = x1 + WIDTH / 2, y1 + HEIGHT, x2 + WIDTH / 2
        path = f"M{x1} {y1}C{x1} {y1 + GAP / 2} {x2} {y1 + 4} {x2} {y2 - 6}m0 6l-4 -7h8z"
    return f'<path d="{path}" fill="none" stroke="{INK}"/>'


def _box(node: Node, x: float, y: float) -> str:
    name, note, is_live, tooltip = node
    label = name if len(name) <= LETTERS else f"{name[: LETTERS // 2 - 1]}…{name[-LETTERS // 2 :]}"
    look = f'fill="{LIVE}"' if is_live else f'fill="none" stroke="{INK}" stroke-dasharray="4 3"'
    lines = [(label, 12, 16), (note, 10, 31)] if note else [(label, 12, 23)]
    texts = "".join(f'<text x="{WIDTH / 2}" y="{at}" font-size="{size}">{_text(it)}</text>' for it, size, at in lines)
    return (
        f'<g transform="translate({x} {y})" fill="{"white" if is_live else INK}" text-anchor="middle">'
        f'<title>{_text(f"{name}: {tooltip}")}</title><rect width="{WIDTH}" height="{HEIGHT}" rx="6" {look}/>{texts}</g>'
    )


def draw(nodes: Sequence[Node], edges: Sequence[tuple[str, str]]) -> str:
    shown = {node[0]: node for node in nodes[:MOST_NODES]}
    edges = [it for it in edges if it[0] in shown and it[1] in shown]
    live, pruned = ([name for name, node in shown.items() if node[2] == is_live] for is_live in (True, False))
    # A pruned node has no edges, and would otherwise widen the first row.
    rows = _rows(live, edges) + [pruned[at : at + PRUNED_IN_A_ROW] for at in range(0, len(pruned), PRUNED_IN_A_ROW)]
    width, height = max(map(len, rows), default=1) * (WIDTH + GAP) + GAP, len(rows) * (HEIGHT + GAP) + GAP / 2
    places = {
        name: ((width - len(row) * (WIDTH + GAP) + GAP) / 2 + column * (WIDTH + GAP), 2.0 + depth * (HEIGHT + GAP))
        for depth, row in enumerate(rows)
        for column, name in enumerate(row)
    }
    parts = [_edge(places[source], places[target]) for source, target in edges]
    parts += [_box(node, *places[name]) for name, node in shown.items()]
    if len(nodes) > len(shown):
        parts.append(f'<text x="{GAP}" y="{height - 8}" fill="{INK}">and {len(nodes) - len(shown)} more nodes</text>')
    size = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif">{"".join(parts)}</svg>'
