"""From the simulator to a robot, and how much of a fitness is left there."""
