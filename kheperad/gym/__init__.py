"""Gymnasium environments. Importing this registers them; it needs the extra `gym`."""

import re

import gymnasium

from kheperad.api import installed


def _register() -> None:
    """A task such as `t-maze` becomes `kheperad/TMaze-v0`."""
    tasks = {re.sub(r"[\W_]", "", name.title()): {"task": name} for name in installed.names("task")}
    tasks["Simulated"] = {}
    for title, options in tasks.items():
        if title != "Robot":
            gymnasium.register(
                f"kheperad/{title}-v0",
                entry_point="kheperad.gym.single:SimulatedEnv",
                vector_entry_point="kheperad.gym.vector:SimulatedVectorEnv",
                kwargs=options,
            )
    gymnasium.register("kheperad/Robot-v0", entry_point="kheperad.gym.robot:RobotEnv", nondeterministic=True)


_register()
