"""The gripper turret of the Khepera I and II."""

from kheperad.robots.kteam.command import Command, command

ARM_UP, ARM_DOWN = 165, 255
BEAM_BROKEN = 100
"""The light barrier between the jaws reads this much or more."""

VERSION = command("T,1,B", None)
ARM = command("T,1,H,1", 1, 0, 255)
JAWS = command("T,1,H,0", 1, 0, 255)
BARRIER = command("T,1,G", 1, 0, 255)
RESISTIVITY = command("T,1,F", 1, 0, 255)


def move_arm(position: int) -> Command:
    return command(f"T,1,E,{position}")


def move_jaws(close: bool) -> Command:
    return command(f"T,1,D,{int(close)}")
