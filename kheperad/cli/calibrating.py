"""`kheperactl calibrate`: the robot spins beside a wall, so that each sensor sees the same wall and the same void."""

import math
import secrets
import statistics

from kheperad.client.blocking import Client
from kheperad.robots.calibration import Calibration

TURNS = 3
DEGREES_PER_TICK = 3.0
SMOOTHING_TICKS = 5


def calibrate(client: Client) -> Calibration:
    status, holder = client.status(), secrets.token_hex(4)
    robot = status.robot
    wanted_mm_s = math.radians(DEGREES_PER_TICK) * robot.wheelbase_mm / 2 / robot.period_s
    speed_mm_s = max(1, robot.units((wanted_mm_s, 0))[0]) * robot.speed_unit_mm_s
    ticks = round(TURNS * math.pi * robot.wheelbase_mm / speed_mm_s / robot.period_s)
    rings = [
        client.step(holder, (speed_mm_s, -speed_mm_s), operator_mark=status.operator_mark).sensors["proximity"]
        for _ in range(ticks)
    ]
    client.release(holder)
    floors, peaks = [], []
    for readings in zip(*rings, strict=True):
        smooth = [statistics.fmean(readings[k : k + SMOOTHING_TICKS]) for k in range(ticks - SMOOTHING_TICKS)]
        turns = [smooth[turn * len(smooth) // TURNS : (turn + 1) * len(smooth) // TURNS] for turn in range(TURNS)]
        floors.append(statistics.quantiles(smooth, n=4)[0])
        peaks.append(statistics.median(map(max, turns)))
    calibration = Calibration.of(robot.model, floors, peaks, robot.proximity_max)
    client.calibrate(calibration)
    return calibration
