"""What an arena holds besides walls: start regions, lamps and marks on the floor."""

import numpy as np
import pytest

from kheperad.api import KheperaError
from kheperad.evolve import load_experiment, rollout


def trials(arena, count=1, model="khepera", reset="none"):
    """Of one cycle, without noise."""
    tables = {"arena": arena, "trial": {"seconds": 0.1, "reset": reset}, "physics": {"sensor_noise": 0}}
    return rollout("braitenberg", load_experiment(changes=tables | {"robot": {"model": model}}), count)


def at(x, y):
    return {"start": {"x_mm": [x, x], "y_mm": [y, y], "heading_deg": [0, 0]}}


def test_episodes_begin_all_over_the_start_region_and_only_a_reset_moves_them_on():
    arena = {"start": {"x_mm": [100, 200], "y_mm": [300, 350], "heading_deg": [80, 100]}}
    pose = trials(arena, 200).pose[:, 0] * (1, 1, 180 / np.pi)
    assert pose.min(axis=0) == pytest.approx([100, 305, 80], abs=4)
    assert pose.max(axis=0) == pytest.approx([200, 355, 100], abs=4)
    assert trials(arena, 200, reset="braitenberg").pose[:, 0, 1].min() > 370


def test_a_start_region_with_no_room_is_refused():
    with pytest.raises(KheperaError, match="no room"):
        trials(at(250, 300) | {"posts": [{"centre_mm": [250, 300], "radius_mm": 80}]})


@pytest.mark.parametrize(
    ("things", "is_lit"),
    [
        ({}, True),
        ({"walls": [{"start_mm": [250, 200], "end_mm": [250, 400]}]}, False),
        ({"walls": [{"start_mm": [250, 400], "end_mm": [250, 200]}]}, False),
        ({"walls": [{"start_mm": [250, 310], "end_mm": [250, 400]}]}, True),
        ({"walls": [{"start_mm": [450, 200], "end_mm": [450, 400]}]}, True),
        ({"posts": [{"centre_mm": [250, 300], "radius_mm": 20}]}, False),
        ({"posts": [{"centre_mm": [400, 300], "radius_mm": 20}]}, True),
        ({"boxes": [{"centre_mm": [250, 300], "size_mm": [20, 20]}]}, False),
    ],
)
def test_only_what_stands_between_them_hides_a_lamp(things, is_lit):
    light = trials(at(100, 300) | {"lamp": {"centre_mm": [400, 300]}} | things).ambient.max()
    assert light == pytest.approx(is_lit * 250**2 / (250**2 + 300**2), abs=0.03)


@pytest.mark.parametrize(
    ("marks", "greys"),
    [
        ({}, [1, 1, 1]),
        ({"patches": [{"centre_mm": [250, 300], "radius_mm": 80, "grey": 0.5}]}, [0.5, 0.5, 0.5]),
        ({"patches": [{"centre_mm": [250, 355], "size_mm": [200, 100]}]}, [0, 1, 1]),
        ({"lines": [{"points_mm": [[100, 300], [400, 300]], "width_mm": 8}]}, [1, 0, 1]),
    ],
)
def test_floor_sensors_see_patches_and_lines_from_left_to_right(marks, greys):
    assert trials(at(250, 300) | marks, model="epuck").floor[0, 0] == pytest.approx(greys, abs=0.02)
