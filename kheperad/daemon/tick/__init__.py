"""One period of the loop: read, think, write."""
