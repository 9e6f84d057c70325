"""A genome for people to read."""

import html
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kheperad_snn.network import OUTPUTS, Network
from kheperad_snn.wiring import decode


def weights(network: Network, genome: NDArray[np.uint8]) -> dict[str, Any]:
    names, wiring = network.source_names(), decode(network, genome[None])
    arrays = "weights", "threshold", "tau_membrane", "tau_synapse", "delay", "plasticity"
    return {"sources": names, "neurons": names[-network.neurons :]} | {
        name: getattr(wiring, name)[0] for name in arrays
    }


def describe(network: Network, genome: NDArray[np.uint8]) -> str:
    names = network.source_names()
    wiring = decode(network, genome[None])
    kinds = " and ".join(
        name.replace("pixels", "laplace" if network.input == "laplace" else "raw") for name in network.sensors
    )
    lines = [
        f"{network.input_count} {kinds} inputs, {network.neurons} spiking interneurons, {network.bits} bits",
        f"{network.updates} updates a cycle, {network.psp} potential, top speed {network.top_speed_mm_s:g} mm/s",
    ]
    for neuron, weights in enumerate(wiring.weights[0]):
        role = OUTPUTS[neuron] if neuron < len(OUTPUTS) else "hidden"
        lines += [
            "",
            f"n{neuron} ({role}): threshold {wiring.threshold[0, neuron]:.3g}, time constants "
            f"{wiring.tau_membrane[0, neuron]:.3g} and {wiring.tau_synapse[0, neuron]:.3g}, "
            f"delay {wiring.delay[0, neuron]:g}"
            + (f", plasticity {wiring.plasticity[0, neuron]:.3g}" if network.plasticity else ""),
        ]
        for verb, sign in (("excited by  ", 1), ("inhibited by", -1)):
            sources = [
                n if abs(w) == 1 else f"{n}*{abs(w):.2g}" for n, w in zip(names, weights, strict=True) if w * sign > 0
            ]
            lines.append(f"  {verb} {' '.join(sources) or 'nothing'}")
    return "\n".join(lines)


def draw(network: Network, genome: NDArray[np.uint8]) -> str:
    """As a matrix, which stays readable where a diagram of 80 crossing arrows would not."""
    names = network.source_names()
    weights = decode(network, genome[None]).weights[0]
    cell, left, top = 28, 130, 50
    width, height = left + cell * len(names) + 10, top + cell * len(weights) + 34
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        f'font-family="sans-serif" font-size="11"><rect width="100%" height="100%" fill="white"/>',
        f'<text x="{left}" y="16" fill="#666">from</text><text x="4" y="{top - 10}" fill="#666">to</text>',
        f'<text x="{left}" y="{height - 10}"><tspan fill="#1f77b4">● excites</tspan>'
        '<tspan dx="16" fill="#d62728">○ inhibits</tspan></text>',
    ]
    for column, name in enumerate(names):
        x = left + cell * (column + 0.5)
        squeeze = f' textLength="{cell - 2}" lengthAdjust="spacingAndGlyphs"' if len(name) > 4 else ""
        parts.append(f'<text x="{x}" y="{top - 10}" text-anchor="middle"{squeeze}>{html.escape(name)}</text>')
    for row, incoming in enumerate(weights):
        y, role = top + cell * (row + 0.5), OUTPUTS[row] if row < len(OUTPUTS) else "hidden"
        parts.append(f'<text x="4" y="{y + 4}">n{row} {role}</text>')
        parts.append(f'<path d="M{left} {y}H{width - 10}" stroke="#ddd"/>')
        for column in incoming.nonzero()[0]:
            paint = 'fill="#1f77b4"' if incoming[column] > 0 else 'fill="white" stroke="#d62728" stroke-width="2.5"'
            radius = 8 * abs(incoming[column] / network.max_weight) ** 0.5
            parts.append(f'<circle cx="{left + cell * (column + 0.5)}" cy="{y}" r="{radius:.1f}" {paint}/>')
    return "".join(parts) + "</svg>"
