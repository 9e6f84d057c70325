"""Weights as matrices of dots, which stay readable where crossing arrows would not."""

import html
from collections.abc import Sequence

CELL, LEFT, HEADING = 22, 50, 64
POSITIVE, NEGATIVE = "#1f77b4", "#d62728"

Matrix = tuple[Sequence[str], Sequence[str], Sequence[Sequence[float]]]
"""The names of the sources and of the targets, and a row of weights for each target."""


def matrices(layers: Sequence[Matrix]) -> str:
    """An SVG document with one below the other. A dot's area is its weight's size."""
    largest = max(abs(weight) for _, _, rows in layers for row in rows for weight in row)
    parts, top = [], 0
    for sources, targets, rows in layers:
        top += HEADING
        for column, name in enumerate(sources):
            place = f"translate({LEFT + CELL * (column + 0.5)} {top - 4}) rotate(-50)"
            parts.append(f'<text transform="{place}">{html.escape(name)}</text>')
        for name, row in zip(targets, rows, strict=True):
            y = top + CELL / 2
            parts.append(f'<text x="4" y="{y + 4}">{name}</text>')
            parts.append(f'<path d="M{LEFT} {y}h{CELL * len(row)}" stroke="#ddd"/>')
            for column, weight in enumerate(row):
                paint = f'fill="{POSITIVE}"' if weight > 0 else f'fill="white" stroke="{NEGATIVE}" stroke-width="2"'
                radius = 9 * (abs(weight) / (largest or 1)) ** 0.5
                parts.append(f'<circle cx="{LEFT + CELL * (column + 0.5)}" cy="{y}" r="{radius:.1f}" {paint}/>')
            top += CELL
    width = max(400, LEFT + CELL * max(len(sources) for sources, _, _ in layers) + 50)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {top + 34}" width="{width}" '
        f'font-family="sans-serif" font-size="11"><rect width="100%" height="100%" fill="white"/>{"".join(parts)}'
        f'<text x="4" y="{top + 24}">From column to row. <tspan fill="{POSITIVE}">● positive</tspan> '
        f'<tspan fill="{NEGATIVE}">○ negative</tspan>. The largest is {largest:.3g}.</text></svg>'
    )
