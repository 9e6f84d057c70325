"""One driver a folder, and what all drivers share."""
