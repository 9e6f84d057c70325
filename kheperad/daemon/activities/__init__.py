"""What clients have the robot do, besides running a controller."""
