"""Gymnasium environments. Importing this registers them; it needs the extra `gym`."""

import gymnasium

gymnasium.register(
    "kheperad/Simulated-v0",
    entry_point="kheperad.gym.simulated:SimulatedEnv",
    vector_entry_point="kheperad.gym.simulated:SimulatedVectorEnv",
)
gymnasium.register("kheperad/Robot-v0", entry_point="kheperad.gym.robot:RobotEnv", nondeterministic=True)
