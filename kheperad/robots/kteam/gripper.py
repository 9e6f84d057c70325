"""The gripper turret of the Khepera I and II."""

from kheperad.api.driver import GripperCommands
from kheperad.robots.kteam.command import command

COMMANDS = GripperCommands(
    move_arm=lambda position: command(f"T,1,E,{position}"),
    move_jaws=lambda close: command(f"T,1,D,{int(close)}"),
    arm=command("T,1,H,1", 1, 0, 255),
    barrier=command("T,1,G", 1, 0, 255),
    jaws=command("T,1,H,0", 1, 0, 255),
    resistivity=command("T,1,F", 1, 0, 255),
    beam_broken=100,
)
