"""`kheperactl view`: a live page about the robot."""
