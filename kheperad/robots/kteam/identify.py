"""Finds out which robot is on a line, with requests that are harmless on all that it may be."""

import re

from kheperad.api.driver import Link
from kheperad.robots.kteam import models
from kheperad.robots.kteam.command import command
from kheperad.robots.kteam.model import Model

TRIES = 6
_RING, _EPUCK_VERSION, _VERSION = command("N", None), command("V", None), command("B", None)


async def _one_opinion(link: Link) -> Model | None:
    ring = await link.ask(_RING)
    match ring and len(bytes(ring).split(b",")):
        case 16:
            return models.KOALA
        case 10:
            return models.EPUCK_WITH_10_VALUES
        case 8:
            refusals = link.refusals
            if (version := await link.ask(_EPUCK_VERSION)) is not None:
                return models.EPUCK2 if re.search(rb"Version 2\..*GCtronic", bytes(version)) else models.EPUCK
            return models.KHEPERA if link.refusals > refusals else None
        case 12:  # `B` would switch an e-puck's body light, so it comes only now
            major = bytes(await link.ask(_VERSION) or ()).partition(b",")[0]
            if major.isdigit():
                return models.KHEPERA3 if float(major) >= 3 else models.KHEPERA3_BEFORE_3_0
            return models.KHEPERA4 if major.isalpha() else None
    return None


async def identify(link: Link) -> Model | None:
    """The line has no checksum, so it takes the same answer twice."""
    opinions = []
    for _ in range(TRIES):
        if model := await _one_opinion(link):
            if model in opinions:
                return model
            opinions.append(model)
    return None
