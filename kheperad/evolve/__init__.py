"""Evolution, in the simulator or on robots."""
