"""Named experiments. Whatever one does not set has the default of an experiment file."""

from typing import Any


def _preset(inputs: str, camera: str, fitness: str = "explicit", extra_neurons: int = 0) -> dict[str, Any]:
    return {
        "controller": {"plugin": "snn", "input": inputs, "extra_neurons": extra_neurons},
        "robot": {"camera": camera} | ({"model": "epuck"} if camera == "epuck" else {}),
        "arena": {"stripes": inputs != "proximity"},
        "trial": {"fitness": fitness},
    }


def _robust(inputs: str, search: dict[str, Any], **network: Any) -> dict[str, Any]:
    light = {"black": [0, 0.05], "white": [0.95, 1.05]}
    return {
        "controller": {"plugin": "snn", "input": inputs, "signs": "synapse", **network},
        "robot": {"camera": "paper"},
        "search": {"algorithm": "cma", "retest_epochs": 256, **search},
        "trial": {"epochs": 16},
        "variation": {"stripe_sets": 1024, **light, "noise": [0.5, 2], "shared": True},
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
    "laplace-robust": _robust(
        "laplace",
        {"population": 33, "generations": 600, "sigma": 0.2, "collision_penalty": 0.05},
        template="silence",
        extra_neurons=16,
        weight_bits=6,
        max_weight=16,
        evolved=["threshold", "tau_membrane"],
        updates=60,
        window=120,
        threshold=2,
        tau_membrane=6,
        tau_synapse=4,
    ),
    "raw-robust": _robust(
        "raw",
        {"population": 49, "generations": 1400, "collision_penalty": 0.03},
        extra_neurons=8,
        weight_bits=4,
        max_weight=2,
        evolved=["threshold"],
    ),
}

TABLE_1 = {
    "proximity-implicit": (0.56, 0.76),
    "proximity-explicit": (0.62, 0.83),
    "laplace-implicit": (1.02, 1.76),
    "laplace-explicit": (0.57, 0.83),
    "raw-plus4": (0.51, 0.84),
    "raw-plus2": (0.50, 0.53),
    "raw": (0.50, 0.52),
}
"""Mean and best of generation 12, from one run each on a real robot."""
