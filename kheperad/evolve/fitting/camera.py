"""A camera's grey levels and noise, from the stripes that it saw."""

import itertools
from dataclasses import dataclass

import numpy as np

from kheperad.evolve.fitting.log import Floats, Log

STEP = 1 / 255


@dataclass(frozen=True)
class CameraFit:
    pixels: Floats
    black: float | None
    white: float | None
    """Both None if it saw no stripes."""
    noise: float | None
    """None if it never stood still."""


def _level(pixels: Floats, start: float, width: float) -> float:
    """Moves to the middle of the nearest cluster."""
    for _ in range(10):
        start = float(np.median(pixels[abs(pixels - start) <= width]))
    return start


def _noise(log: Log) -> float | None:
    """Only the half of it that points toward mid-grey, since the other may be cut off."""
    resting = (log.commands == 0).all(axis=1) & (np.roll(log.commands, 3, axis=0) == 0).all(axis=1)
    inward = []
    for rests, ticks in itertools.groupby(range(len(resting)), resting.__getitem__):
        seen = [image for tick in ticks if rests and (image := log.images[tick]) is not None]
        if len(images := np.array([image for image in seen if len(image) == len(seen[-1])])) >= 3:
            for image, others in ((images[k], np.delete(images, k, axis=0)) for k in range(len(images))):
                level = np.median(others, axis=0)
                spread = np.sqrt(1 + 1.2 / len(others))  # the median has an error too
                inward.append(np.maximum((image - level) * np.sign(0.5 - level), 0) / spread)
    if not inward:
        return None
    misses = np.concatenate(inward)
    misses = misses[misses <= 3 * np.quantile(misses, 0.9) + STEP]  # the others are edges that crept past a pixel
    return float(np.sqrt(2 * np.mean(misses**2)))


def fit_camera(log: Log) -> CameraFit | None:
    """None with no images."""
    if not (images := [image for image in log.images if image is not None]):
        return None
    pixels, noise = np.concatenate(images), _noise(log)
    width = 3 * (noise or 2 * STEP) + STEP
    black, white = (_level(pixels, level, width) for level in np.quantile(pixels, [0.03, 0.97], method="nearest"))
    return CameraFit(pixels, black, white, noise) if white - black > 2 * width else CameraFit(pixels, None, None, noise)
