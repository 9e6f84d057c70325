"""Named experiments. Whatever one does not set has the default of an experiment file."""

from typing import Any


def _preset(inputs: str, camera: str, fitness: str = "explicit", extra_neurons: int = 0) -> dict[str, Any]:
    return {
        "controller": {"plugin": "snn", "input": inputs, "extra_neurons": extra_neurons},
        "robot": {"camera": camera} | ({"model": "epuck"} if camera == "epuck" else {}),
        "arena": {"stripes": inputs != "proximity"},
        "trial": {"fitness": fitness},
    }


PRESETS = {
    "proximity-implicit": _preset("proximity", "none", "implicit"),
    "proximity-explicit": _preset("proximity", "none"),
    "laplace-implicit": _preset("laplace", "paper", "implicit"),
    "laplace-explicit": _preset("laplace", "paper"),
    "raw-plus4": _preset("raw", "paper", extra_neurons=4),
    "raw-plus2": _preset("raw", "paper", extra_neurons=2),
    "raw": _preset("raw", "paper"),
    "k213-laplace": _preset("laplace", "k213"),
    "k213-raw": _preset("raw", "k213"),
    "epuck-laplace": _preset("laplace", "epuck"),
}
