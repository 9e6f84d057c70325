"""Measures a robot from its own sensors, and gives the `[physics]` that simulates it."""
