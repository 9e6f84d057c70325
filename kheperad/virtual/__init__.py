"""`khepera-sim`: a virtual robot on a pseudo-terminal."""
