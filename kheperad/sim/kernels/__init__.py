"""How code in lanes is compiled and called. It uses numba's internals, and is private."""
