"""What the programs need of this machine: paths, real-time rights, whole-file writes and the command line."""
