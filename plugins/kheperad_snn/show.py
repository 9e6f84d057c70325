"""A genome for people to read."""

from kheperad_snn.genome import Genome
from kheperad_snn.network import OUTPUTS
from kheperad_snn.wiring import decode, from_text


def describe(genome: Genome) -> str:
    network, names = genome.network, genome.network.source_names()
    wiring = decode(network, from_text(genome.bits)[None])
    lines = [
        f"{network.inputs} {network.input} inputs, {network.neurons} spiking interneurons, {network.bits} bits",
        *([f"Camera: {genome.optics}"] if genome.optics else []),
        f"{network.updates} updates a cycle, {network.psp} potential, top speed {network.top_speed_mm_s:g} mm/s",
        *(f"{key.capitalize()}: {value}" for key, value in genome.origin.items() if key != "experiment"),
    ]
    for neuron, weights in enumerate(wiring.weights[0]):
        role = OUTPUTS[neuron] if neuron < len(OUTPUTS) else "hidden"
        lines += [
            "",
            f"n{neuron} ({role}): threshold {wiring.threshold[0, neuron]:.3g}, time constants "
            f"{wiring.tau_membrane[0, neuron]:.3g} and {wiring.tau_synapse[0, neuron]:.3g}, "
            f"delay {wiring.delay[0, neuron]:g}",
        ]
        for verb, sign in (("excited by  ", 1), ("inhibited by", -1)):
            sources = [
                n if abs(w) == 1 else f"{n}*{abs(w):.2g}" for n, w in zip(names, weights, strict=True) if w * sign > 0
            ]
            lines.append(f"  {verb} {' '.join(sources) or 'nothing'}")
    return "\n".join(lines)
