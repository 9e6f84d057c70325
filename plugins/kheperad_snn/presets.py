"""Named experiments. Whatever one does not set has the default of an experiment file."""

from typing import Any


def _preset(inputs: str, camera: str, fitness: str = "explicit", extra_neurons: int = 0) -> dict[str, Any]:
    return {
        "controller": {"plugin": "snn", "input": inputs, "extra_neurons": extra_neurons},
        "robot": {"camera": camera} | ({"model": "epuck"} if camera == "epuck" else {}),
        "arena": {"stripes": inputs != "proximity"},
        "trial": {"fitness": fitness},
    }


def _robust(inputs: str, generations: int, **network: Any) -> dict[str, Any]:
    tables = _preset(inputs, "paper")
    tables["controller"] |= {"signs": "synapse", "weight_bits": 4, "evolved": ["threshold"], **network}
    return tables | {
        "search": {"algorithm": "cma", "population": 49, "generations": generations, "retest_epochs": 256},
        "trial": {"epochs": 16},
        "variation": {"stripe_sets": 1024, "black": [0, 0.1], "white": [0.9, 1.1], "noise": [0.5, 2], "shared": True},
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
    "laplace-robust": _robust("laplace", 1200, extra_neurons=8, max_weight=2),
    "raw-robust": _robust("raw", 1200, extra_neurons=8, max_weight=2),
}
