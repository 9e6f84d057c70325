"""Counts, metrics, logs and recordings. Nothing here decides anything."""
