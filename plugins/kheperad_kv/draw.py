"""A network as an SVG drawing, with its layers from left to right."""

import math
from collections import Counter

from kheperad_kv.net import Kind, Link, Net, Node

COLUMN, ROW, MARGIN = 230, 84, 90
HALF_WIDTH, HALF_HEIGHT = 48, 20
MOST_LABELLED_LINKS = 60
POSITIVE, NEGATIVE, INHIBITS = "#1f77b4", "#e07000", "#c01818"

Point = tuple[float, float]


def _node(node: Node, x: float, y: float) -> str:
    fill = "#dff0d8" if node.kind.senses else "#fde9c8" if node.kind is Kind.MOTOR else "#e8e8f4"
    marks = {f"bias {node.bias:g}": node.bias, "noise": node.noisy, "probe": node.probed}
    notes = [text for text, applies in marks.items() if applies]
    notes += [] if node.clamp is None else [f"clamp {node.clamp:g}"]
    return (
        f'<rect x="{x - HALF_WIDTH}" y="{y - HALF_HEIGHT}" width="{2 * HALF_WIDTH}" height="{2 * HALF_HEIGHT}" rx="9" '
        f'fill="{fill}" stroke="#555"/><text x="{x}" y="{y - 5}" fill="#666" font-size="10">{node.name}</text>'
        f'<text x="{x}" y="{y + 11}" font-weight="bold">{node.label}</text>'
        f'<text x="{x}" y="{y + HALF_HEIGHT + 13}" font-size="10">{", ".join(notes)}</text>'
    )


def _curve(start: Point, end: Point, delayed: bool) -> list[Point]:
    """A cubic's four points. Links leave on the right, and those that go forward enter on the left."""
    (x0, y0), (x1, y1) = start, end
    if start == end:
        return [(x0 + 16, y0 - HALF_HEIGHT), (x0 + 34, y0 - 56), (x0 - 34, y0 - 56), (x0 - 16, y0 - HALF_HEIGHT)]
    if x0 == x1:
        x, bulge, shift = x0 + HALF_WIDTH, 25 + math.sqrt(abs(y1 - y0)) * (3 if y1 > y0 else 1), 9 if y1 > y0 else -9
        return [(x, y0 + shift), (x + bulge, y0 + shift), (x + bulge, y1 - shift), (x, y1 - shift)]
    if delayed:
        return [(x0 - 30, y0 - HALF_HEIGHT), (x0 - 60, y0 - 70), (x1 + 60, y1 - 70), (x1 + 30, y1 - HALF_HEIGHT)]
    a, b = (x0 + HALF_WIDTH, y0), (x1 - HALF_WIDTH, y1 + max(-14, min(14, (y0 - y1) / 12)))
    sag = ROW * 0.6 if x1 - x0 > COLUMN else 0  # so as not to run behind the layers that it skips
    return [a, (a[0] + 50, a[1] + sag), (b[0] - 50, b[1] + sag), b]


def _link(link: Link, points: list[Point], delayed: bool, label_at: float | None) -> str:
    colour = INHIBITS if link.inhibits else NEGATIVE if (link.weight or 0) < 0 else POSITIVE
    path = "M{} {}C{} {} {} {} {} {}".format(*(round(value) for point in points for value in point))
    dashes = ' stroke-dasharray="5 3"' if delayed else ""
    drawn = (
        f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="1.4" marker-end="url(#{colour[1:]})"{dashes}/>'
    )
    if label_at is None or link.inhibits:
        return drawn
    shares = [math.comb(3, k) * label_at**k * (1 - label_at) ** (3 - k) for k in range(4)]
    x, y = (sum(share * point[axis] for share, point in zip(shares, points, strict=True)) for axis in (0, 1))
    weight = "?" if link.weight is None else f"{link.weight:g}"
    halo = 'stroke="white" stroke-width="4" paint-order="stroke"'
    return f'{drawn}<text x="{x:.0f}" y="{y + 4:.0f}" fill="{colour}" {halo}>{weight}</text>'


def draw(net: Net) -> str:
    tallest = max(net.layer_sizes)
    width, height = max(560, 2 * MARGIN + COLUMN * (len(net.layer_sizes) - 1) + 40), ROW * tallest + MARGIN + 20
    places = [
        (MARGIN + COLUMN * node.layer, MARGIN - 20 + ROW * (node.index + (tallest - net.layer_sizes[node.layer]) / 2))
        for node in net.nodes
    ]
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" font-size="12" '
        'font-family="sans-serif" text-anchor="middle"><rect width="100%" height="100%" fill="white"/>'
    ]
    for colour in (POSITIVE, NEGATIVE, INHIBITS):
        shape = "M5 0H8V8H5z" if colour == INHIBITS else "M0 1L8 4L0 7z"
        parts.append(
            f'<marker id="{colour[1:]}" markerWidth="8" markerHeight="8" refX="8" refY="4" orient="auto">'
            f'<path d="{shape}" fill="{colour}"/></marker>'
        )
    leaving = Counter[int]()
    for link in net.links:
        delayed = net.delayed(link)
        label_at = 0.5 if delayed else 0.22 + 0.12 * (leaving[link.source] % 2)
        leaving[link.source] += 1
        points = _curve(places[link.source], places[link.target], delayed)
        parts.append(_link(link, points, delayed, label_at if len(net.links) <= MOST_LABELLED_LINKS else None))
    parts += [_node(node, *place) for node, place in zip(net.nodes, places, strict=True)]
    parts.append(
        f'<text x="{width / 2}" y="{height - 14}"><tspan fill="{POSITIVE}">positive</tspan> · <tspan fill="{NEGATIVE}">'
        f'negative</tspan> · <tspan fill="{INHIBITS}">inhibits</tspan> · dashed: carries the last step</text></svg>\n'
    )
    return "\n".join(parts)
