"""Named experiments for robots that differ from the simulator's. docs/transfer.md describes them."""

from typing import Any

UNKNOWN_BODY = {"wheel_gain": [0.97, 1.03], "lag_s": [-0.03, 0.09], "wheels_slip": 0.5, "slides": 0.5}
UNKNOWN_RING = {"gain": [0.1, 2], "dead": 0.1, "floor": [-0.05, 0.2], "fall_off": [0.5, 2], "bearing_deg": [-8, 8]}

PRESETS: dict[str, Any] = {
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
