"""The loop, its worker and guardian, and what they serve."""
