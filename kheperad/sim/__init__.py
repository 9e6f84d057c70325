"""The simulator: a body, the scenes that it moves in, a compiled loop and a Python one."""
