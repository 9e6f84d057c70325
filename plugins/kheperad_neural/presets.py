"""Named experiments for robots that differ from the simulator's. docs/transfer.md describes them."""

from typing import Any

UNKNOWN_BODY = {"wheel_gain": [0.97, 1.03], "lag_s": [-0.03, 0.09], "wheels_slip": 0.5, "slides": 0.5}
UNKNOWN_RING = {"gain": [0.1, 2], "dead": 0.1, "floor": [-0.05, 0.2], "fall_off": [0.5, 2], "bearing_deg": [-8, 8]}
UNKNOWN_LIGHT = {"black": [0, 0.3], "white": [0.6, 1], "noise": [0.5, 3]}


def _seeing(robot: dict[str, str], search: dict[str, float], **network: Any) -> dict[str, Any]:
    """The wheels differ little here, and half of the bodies are held by a wall, so that leaning on one does not pay."""
    body = {"wheel_gain": [0.98, 1.02], "lag_s": UNKNOWN_BODY["lag_s"], "slides": 0.5}
    return {
        "controller": {"inputs": ["pixels"], **network},
        "robot": robot,
        "search": {"algorithm": "cma", "population": 33, "retest_epochs": 128, **search},
        "trial": {"epochs": 16},
        "variation": {**body, **UNKNOWN_LIGHT, "shared": True},
    }


def _seeing_contrast(robot: dict[str, str], pixels: int, population: int) -> dict[str, Any]:
    search = {"sigma": 0.7, "population": population, "generations": 900, "collision_penalty": 0.03}
    return _seeing(robot, search, plugin="ctrnn", hidden=2, contrast=True, pixels=pixels)


MLP_PRESETS = {
    "k213-raw-robust": _seeing(
        {"camera": "k213"}, {"sigma": 1.0, "generations": 1000, "collision_penalty": 0.06}, plugin="mlp", hidden=8
    ),
}

CTRNN_PRESETS: dict[str, Any] = {
    "k213-robust": _seeing_contrast({"camera": "k213"}, pixels=32, population=65),
    "epuck-robust": _seeing_contrast({"model": "epuck", "camera": "epuck"}, pixels=16, population=33),
    "proximity-robust": {
        "controller": {"plugin": "ctrnn", "inputs": ["proximity"], "hidden": 2},
        "robot": {"camera": "none"},
        "arena": {"stripes": False},
        "physics": {"infrared": "khepera2"},
        "search": {
            "algorithm": "cma",
            "sigma": 0.5,
            "population": 65,
            "generations": 250,
            "collision_penalty": 0.02,
            "retest_epochs": 128,
        },
        "trial": {"epochs": 16},
        "variation": {**UNKNOWN_BODY, **UNKNOWN_RING, "noise": [0.5, 2], "shared": True},
    },
}
