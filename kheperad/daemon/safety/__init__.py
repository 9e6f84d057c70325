"""What stops the robot when something else fails."""
