"""What clients have the robot do, one job a file."""
